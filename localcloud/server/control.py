"""The daemon's control socket, for commands that are not AWS calls: one line of JSON each way."""

import json
import socketserver
import threading
import time
from typing import Any

import boto3
from botocore.exceptions import ClientError
from moto.ec2.models import ec2_backends

from .. import ses
from ..account import Account
from ..api import stand_ins
from ..api.account_cloudwatch import every_region, log_events
from ..api.on_premises import check_host
from ..cloud import find_running
from ..constants import ACCOUNT_ID, region_of
from ..ec2.billing import bill, disk_bill
from ..errors import ApiError, CloudError, CloudUsageError
from ..faults import OF_GUESTS, hint, parse_options
from ..services.ec2_in_moto import instance_types
from .gateway import Gateway


class Control:
    def __init__(self, account: Account, gateway: Gateway, notes: dict[str, Any]) -> None:
        self._account = account
        self._gateway = gateway
        self._notes = notes
        self._adding_host = threading.Lock()

    def notes(self) -> dict[str, Any]:
        return self._notes

    def set_environment(self, variables: dict[str, str]) -> None:
        self._notes["environment"] |= variables

    def calls(self) -> list[dict[str, Any]]:
        return sorted(self._gateway.calls.copy(), key=lambda call: call["time"])

    def instances(self) -> list[dict[str, Any]]:
        return [
            {
                "id": instance.id,
                "type": instance.hardware.name,
                "image": instance.template["ImageId"],
                "zone": instance.subnet.zone,
                "market": instance.market,
                "state": instance.state,
                "hostname": self._account.runner.hostname(instance),
                "address": instance.address,
                "tags": instance.tags,
            }
            for ec2 in list(self._account.regions.values())
            for instance in list(ec2.instances.values())
        ]

    def hosts(self) -> dict[str, str]:
        return self._account.runner.hosts.copy()

    def add_host(self, name: str, address: str) -> None:
        with self._adding_host:
            check_host(self._account, name, address)
            self._account.runner.start_host(name, address)

    def bill(self) -> list[dict[str, Any]]:
        return [line for ec2 in list(self._account.regions.values()) for line in bill(ec2)]

    def disk_bill(self) -> list[dict[str, Any]]:
        return [line for ec2 in list(self._account.regions.values()) for line in disk_bill(ec2)]

    def alarms(self, after: float) -> dict[str, dict[str, Any]]:
        regions = every_region(self._account)
        return {name: alarm for watch in regions for name, alarm in watch.outlook(after).items()}

    def metrics(self) -> list[dict[str, Any]]:
        return [metric for watch in every_region(self._account) for metric in watch.published()]

    def mails(self) -> list[dict[str, Any]]:
        return ses.SENT.copy()

    def screen(self) -> dict[str, Any]:
        regions = every_region(self._account)
        dashboards = dict(regions[0].dashboards) if regions else {}
        return {
            "time": time.time(),
            "dashboards": dashboards,
            "alarms": self.alarms(0),
            "metrics": {watch.region: watch.published() for watch in regions},
            "logs": {watch.region: log_events(watch.region) for watch in regions},
        }

    def fault(self, kind: str, words: list[str]) -> None:
        if kind == "clear" and not words:
            self._account.faults.clear()
            return
        options = parse_options(kind, words)
        if kind in OF_GUESTS and not self._notes.get("guests"):
            raise CloudUsageError(f"Only guests feel {kind}. Start the cloud with `local up --vm`.")
        if kind == "new-image":
            self._account.images.publish()
            return
        if kind == "daily-backups":
            self._account.take_daily_backups()
            return
        if kind == "old-images":
            self._account.images.age(int(options["days"]))
            return
        for key, known in (
            ("type", instance_types()),
            ("region", ec2_backends[ACCOUNT_ID].regions),
            ("service", boto3.Session().get_available_services()),
        ):
            if key in options and options[key] not in known:
                raise CloudUsageError(f'No {key} "{options[key]}". {hint(options[key], known)}')
        if "instance" not in options:
            self._account.faults.add(kind, options)
            return
        found = find_running(self.instances(), options["instance"])
        ec2 = self._account.ec2(region_of(found["zone"]))
        if kind == "impair":
            self._account.faults.add(kind, options | {"instance": found["id"]})
            return
        with ec2.lock:
            ec2.strike(kind, ec2.instances[found["id"]], int(options.get("notice", 120)))
        if kind == "kill":
            self._account.runner.wait_until_off(found["id"])

    def stand_in(self, kind: str, region: str, name: str, details: dict[str, Any]) -> bool:
        try:
            return stand_ins.KINDS[kind](self._account, region, name, **details)
        except (ApiError, ClientError) as error:
            raise CloudUsageError(
                f"No stand-in for the {kind} {name} can be made: {error}"
            ) from None

    def subnet_zones(self) -> dict[str, str]:
        backends = (ec2_backends[ACCOUNT_ID][region] for region in list(self._account.regions))
        subnets = (subnet for backend in backends for subnet in backend.describe_subnets())
        return {subnet.id: subnet.availability_zone for subnet in subnets}

    def certificate(self, name: str) -> str:
        return self._account.authority.issue(name).decode()

    def mount_instance_store(self, tags: dict[str, str], path: str | None) -> None:
        self._account.runner.store_paths[frozenset(tags.items())] = path

    def server(self) -> socketserver.BaseServer:
        queries = (self.notes, self.calls, self.instances, self.alarms, self.metrics, self.hosts)
        bills = (self.bill, self.disk_bill)
        changes = (self.fault, self.add_host, self.set_environment)
        standing_in = (
            self.stand_in,
            self.subnet_zones,
            self.certificate,
            self.mount_instance_store,
        )
        methods = (*queries, *bills, self.screen, self.mails, *standing_in, *changes)
        commands = {method.__name__: method for method in methods}

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                command, *arguments = json.loads(self.rfile.readline())
                try:
                    reply = {"result": commands[command](*arguments)}
                except CloudError as error:
                    reply = {"error": str(error)}
                self.wfile.write(json.dumps(reply).encode())

        return socketserver.ThreadingUnixStreamServer(str(self._account.folder.socket), Handler)
