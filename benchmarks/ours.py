"""slurmtide's side: the files that a deploy would write, and the real manager."""

import json
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import cattrs

from ..config.catalog import ec2_catalog
from ..config.catalog.slurm_releases import SlurmRelease
from ..config.export import export_config
from ..config.loader import load_config
from ..config.model import Market, PoolId
from ..contracts import names
from ..localcloud.ec2.prices import on_demand_price
from ..localcloud.ec2.types import Hardware, Instance
from ..runtime import paths
from ..runtime.aws.instances import Offering
from ..runtime.controller.apply import plugin
from ..runtime.controller.apply.generated_files import controller_files
from ..runtime.controller.apply.price_table import price_table
from ..runtime.cost.ledger import CostLedger
from ..runtime.cost.prices import Prices, product
from ..runtime.cost.store import LOCAL, SHARED, Store
from ..runtime.manager.node_layout import NodeLayout
from ..runtime.manager.records import Binding
from ..runtime.settings import parse_settings
from .aws import Aws
from .sandbox import Sandbox, wait_for
from .shape import CLUSTER, CONTROLLER, REGION, SUBNET, ZONE, Pool, Shape
from .stores import Json

_SOURCE = Path(__file__).resolve().parents[1]


def write_release(layer: Path) -> Path:
    package = layer / paths.CURRENT.relative_to("/") / "slurmtide"
    for name in ("config", "contracts", "resources", "runtime"):
        shutil.copytree(_SOURCE / name, package / name)
    for name in ("__init__.py", "errors.py", "script_text.py", "waiting.py"):
        shutil.copy(_SOURCE / name, package)
    return layer


class Ours:
    loop_seconds = 2  # Hooks wake the manager, so only Slurm's one-second ticks matter.

    def __init__(self, shape: Shape, slurm: SlurmRelease) -> None:
        self._document = _settings_document(shape, slurm)
        self._settings = parse_settings(self._document)
        self.template_tags = {
            each.id: {} for each in self._settings.resources.launch_templates.values()
        }
        self._seeded_ledger: object = None

    def files(self) -> dict[str, str]:
        host = {"cluster": CLUSTER, "region": REGION, "slot": 1, "bucket": "-", "table": "table"}
        files = controller_files(self._settings) | {
            paths.SETTINGS: json.dumps(self._document),
            paths.PRICE_TABLE: price_table(self._settings, self._prices()),  # The agent's work.
            paths.HOST: json.dumps(host),
            "/var/lib/cloud/data/instance-id": "i-00000000000000001",
            paths.BIN / "peers": (paths.RESOURCES / "compute/peers.sh").read_text(),
            paths.BIN / "task-prolog": "#!/bin/sh\n",
        }
        return {str(path): text for path, text in files.items()}

    def _prices(self) -> Prices:
        """The model's, as the manager comes to read them."""
        types = {name for pool in self._settings.config.pools() for name in pool.instance_types}
        known = ec2_catalog.instance_types()
        hardware = (Hardware(name, known[name].vcpus, (), False) for name in types)
        return Prices({product(each.name, REGION): on_demand_price(each) for each in hardware})

    def prepare(self, sandbox: Sandbox) -> None:
        sandbox.run(
            f"install -d -o slurm {paths.SLURM_STATE}/state {paths.ACTIVE.parent}; "
            f"mkdir -p {paths.JOB_USERS} {paths.CONSOLES.parent}"
        )
        sandbox.run(f"PYTHONPATH={paths.CURRENT} python3 -P -m {plugin.__name__}")

    def start(self, sandbox: Sandbox) -> None:
        unit = sandbox.read(paths.UNITS / "slurmtide-manager.service")
        keys = dict(line.split("=", 1) for line in unit.splitlines() if "=" in line)
        command = "prlimit --nofile={LimitNOFILE} env {Environment} {ExecStart}"
        command = command.format_map(keys).replace(f"={paths.LIB} ", f"={paths.CURRENT} ")
        sandbox.detach("manager", command)

    def wait_until_ready(self, sandbox: Sandbox) -> None:
        # The meter writes its books once the records are loaded and the instances listed.
        store = _cost_store(sandbox)
        wait_for(lambda: store.version() != self._seeded_ledger, "the manager's first listing", 180)

    def seed_ledger(self, sandbox: Sandbox, settled_at: float) -> None:
        store = _cost_store(sandbox)
        store.save(CostLedger(time.time(), settled_at))
        self._seeded_ledger = store.version()

    def jobs_metered(self, sandbox: Sandbox, since: float) -> int:
        ledger = _cost_store(sandbox).ledger()
        return sum(run.start >= since for run in ledger.runs.values()) if ledger else 0

    def asked_at(self, sandbox: Sandbox, allocated_at: float) -> float:
        """The plugin tells the manager of the allocation itself."""
        return allocated_at

    def binding_in(self, item: Json) -> tuple[str, str] | None:
        if item["kind"]["S"] != Binding.KIND:
            return None
        data = json.loads(item["data"]["S"])
        return (data["node"], data["id"]) if data["state"] == "active" else None

    def seed(self, aws: Aws, pool: Pool) -> Mapping[str, Instance]:
        """Gives each node of the pool an instance, with its binding and its DNS name."""
        layout, pool_id = NodeLayout(self._settings), PoolId(pool.queue, pool.name)
        offering = Offering(pool.instance_type, ZONE, Market.ON_DEMAND)
        template, version = layout.template(pool_id, offering)
        tags = {
            "Name": f"{CLUSTER} {pool_id}",
            names.CLUSTER_TAG: CLUSTER,
            names.ROLE_TAG: "compute",
            names.QUEUE_TAG: pool.queue,
            names.POOL_TAG: pool.name,
            names.LAUNCH_TAG: f"{0:032x}-0",
            names.TEMPLATE_TAG: f"{template}:{version}",
        }
        instances = aws.seed(template, pool.instance_type, tags, pool.nodes)
        nodes = dict(zip(pool.names(), instances, strict=True))
        for node, each in nodes.items():
            binding = Binding(
                each.id,
                node,
                pool_id,
                offering,
                each.launched_at,
                joined_at=each.launched_at + 60,
                settings=layout.key,
                setup=layout.setups[pool_id],
            )
            data = {"S": json.dumps(cattrs.unstructure(binding))}
            key = {"kind": {"S": Binding.KIND}, "id": {"S": each.id}}
            aws.table.put(key | {"format": {"N": "1"}, "data": data})
            name, values = f"{node}.{layout.config.network.domain}.", [{"Value": each.address}]
            aws.zone.put({"Name": name, "Type": "A", "TTL": 10, "ResourceRecords": values})
        return nodes


def _cost_store(sandbox: Sandbox) -> Store:
    return Store(*(sandbox.root / path.relative_to("/") for path in (SHARED, LOCAL)))


def _settings_document(shape: Shape, slurm: SlurmRelease) -> Json:
    queues = {
        name: {
            "default": name == shape.pools[0].queue,
            "idle_timeout": f"{shape.idle_seconds}s",
            "pools": {
                pool.name: {
                    "instance_types": pool.instance_type,
                    "max": pool.nodes,
                    "features": [pool.name],
                }
                for pool in pools
            },
        }
        for name, pools in shape.queues.items()
    }
    keys = {"network": {"zones": [ZONE]}, "slurm": {"version": slurm.version}, "queues": queues}
    with tempfile.TemporaryDirectory() as folder:
        text = json.dumps({"name": CLUSTER, "region": REGION, **keys})
        (path := Path(folder, "cluster.yaml")).write_text(text)
        config = load_config(path)
    templates = {pool.template_key(market) for pool in config.pools() for market in pool.markets}
    return {
        "format": 1,
        "key": "settings/1",
        "config": export_config(config, derived=True),
        "resources": {
            "table": "table",
            "hosted_zone_id": "zone",
            "events_queue_url": "http://127.0.0.1/queue",
            "subnets": {ZONE: SUBNET},
            "state_addresses": {},
            "controllers": [{"name": CONTROLLER, "zone": ZONE, "address": "127.0.0.1"}],
            "launch_templates": {key: {"id": f"lt-{key}", "version": "1"} for key in templates},
        },
    }
