"""Writes the settings document under its hash, and marks it as desired."""

import hashlib
import io
import json
import zipfile
from typing import Any

from ..contracts.items import APPLIED, DESIRED, SETTINGS, Desired
from ..contracts.names import DUMPS, SLURM_BUILDS
from .authorities import rds_authorities
from .items import get_item, put_item
from .responding import Request, client, custom_resource
from .storage import mount_sources

FORMAT = 1

_UPGRADE = "slurmtide/resources/upgrade.sh"


@custom_resource
def handler(request: Request) -> dict[str, str] | None:
    return _remove(request.properties) if request.deleting else _publish(request)


def _publish(request: Request) -> dict[str, str]:
    properties = request.properties
    s3, bucket = client("s3"), properties["Bucket"]
    runtime = s3.get_object(**properties["Runtime"])["Body"].read()
    runtime_key = f"runtime/{hashlib.sha256(runtime).hexdigest()}.zip"
    # User data never changes, so it needs one name that never does.
    for key in (runtime_key, "runtime/current.zip"):
        s3.put_object(Bucket=bucket, Key=key, Body=runtime)
    if "Scripts" in properties:
        bundle = io.BytesIO(s3.get_object(**properties["Scripts"])["Body"].read())
        with zipfile.ZipFile(bundle) as scripts:
            for digest in scripts.namelist():
                s3.put_object(Bucket=bucket, Key=f"scripts/{digest}", Body=scripts.read(digest))

    config = json.load(s3.get_object(**properties["Config"])["Body"])
    resources = properties["Resources"] | {
        "storage_sources": mount_sources(config, properties["Storage"]),
        "images": _with_creation_dates(properties.get("Images", {})),
    }
    if "database" in resources and not config["accounting"]["database"]["ca_certificate"]:
        resources["database_authorities"] = rds_authorities(resources["database"]["host"])
    document = {"format": FORMAT, "config": config, "resources": resources, "runtime": runtime_key}
    _add_upgrade_step(s3, bucket, runtime, document)
    program = _for_submitters(runtime, document, _slurms_accepted(request))
    s3.put_object(Bucket=bucket, Key="submitters/set-up.py", Body=program)
    body = json.dumps(document).encode()
    key = f"settings/{hashlib.sha256(body).hexdigest()}.json"
    s3.put_object(Bucket=bucket, Key=key, Body=body)

    # The revision separates a retry of the same settings from the first try's apply result.
    desired: Desired = {"key": key, "revision": request.id, "is_rollback": request.is_rollback()}
    put_item(client("dynamodb"), request, *DESIRED, desired)
    return {"Key": key}


def _with_creation_dates(images: dict[str, str]) -> list[dict[str, str]]:
    if not images:
        return []
    by_id = [{"Name": "image-id", "Values": sorted({*images.values()})}]
    found = client("ec2").describe_images(Filters=by_id, IncludeDeprecated=True)["Images"]
    dates = {image["ImageId"]: image["CreationDate"] for image in found}
    return [
        {"name": name, "id": ami, "created": dates[ami]}
        for name, ami in sorted(images.items())
        if ami in dates
    ]


def _add_upgrade_step(s3: Any, bucket: str, runtime: bytes, document: dict[str, Any]) -> None:
    """A login node or accounting host of the first release cannot upgrade itself, but runs the
    scripts that its settings name. Later releases skip this script."""
    with zipfile.ZipFile(io.BytesIO(runtime)) as files:
        if _UPGRADE not in files.namelist():  # A rollback to that release.
            return
        digest = hashlib.sha256(script := files.read(_UPGRADE)).hexdigest()
    s3.put_object(Bucket=bucket, Key=f"scripts/{digest}", Body=script)
    config = document["config"]
    hosts = {"login": config["login"], "accounting": (config["accounting"] or {}).get("host")}
    for role, keys in hosts.items():
        arguments = [role, config["region"], f"s3://{bucket}/{document['runtime']}"]
        step = {"path": "slurmtide:upgrade", "args": arguments, "timeout": 720, "digest": digest}
        if keys:
            keys["scripts"]["on_start"].insert(0, step)


def _slurms_accepted(request: Request) -> list[str]:
    """By the file's release of Slurm, or by a later one that the cluster runs and will keep."""
    if not (possible := request.properties.get("Slurms")):  # A rollback to the first release.
        return []
    running = get_item(client("dynamodb"), request, *APPLIED).get("slurm")
    return possible.get(running) or possible[min(possible)]


def _for_submitters(runtime: bytes, document: dict[str, Any], slurms: list[str]) -> bytes:
    """The submitters' set-up program, with this cluster's details written into it."""
    config, resources = document["config"], document["resources"]
    facts = {
        "name": config["name"],
        "region": config["region"],
        "bucket": resources["bucket"],
        "cluster_key": resources["cluster_key"],
        "controllers": resources["controllers"],
        "slurms": slurms,
        "task_prolog": next(
            (v for key, v in config["slurm"]["settings"].items() if key.lower() == "taskprolog"), ""
        ),
        "mounts": [
            {
                "source": min(resources["storage_sources"][name].items())[1],
                "path": file_system["mount"],
                "type": file_system["fstype"],
                "options": file_system["all_options"],
                "ports": file_system["ports"],
            }
            for name, file_system in config["storage"].items()
        ],
    }
    with zipfile.ZipFile(io.BytesIO(runtime)) as files:
        program = files.read("slurmtide/resources/submitter.py").decode()
        facts["rules"] = files.read("slurmtide/resources/root-only.nft").decode()
    return program.replace('_FACTS = "{}"', f"_FACTS = {json.dumps(facts)!r}").encode()


def _remove(properties: dict[str, Any]) -> None:
    """Leave the bucket empty: CloudFormation cannot delete one that holds anything."""
    s3, bucket = client("s3"), properties["Bucket"]
    for prefix in ("settings/", "runtime/", "scripts/", "submitters/", DUMPS, SLURM_BUILDS):
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            for stored in page.get("Contents", []):
                s3.delete_object(Bucket=bucket, Key=stored["Key"])

    dynamodb, table = client("dynamodb"), properties["Table"]
    pages = dynamodb.get_paginator("query").paginate(
        TableName=table,
        KeyConditionExpression="#kind = :kind",
        ExpressionAttributeNames={"#kind": "kind"},
        ExpressionAttributeValues={":kind": {"S": SETTINGS}},
        ConsistentRead=True,
    )
    for item in pages.search("Items"):
        dynamodb.delete_item(TableName=table, Key={"kind": item["kind"], "id": item["id"]})
