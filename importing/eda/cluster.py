"""A file of aws-eda-slurm-cluster v1: the cluster as a whole, its controllers and its peers."""

import os
from pathlib import Path

from ...config.catalog.slurm_releases import DEFAULT, RELEASES, SlurmRelease
from ..identity import Choices, cluster_name, convert_name
from ..source import Key
from ..target import Target, slug
from .network import convert_places
from .queues import convert_queues
from .storage import convert_storage

# Debian has these old names only in a package of their own.
_TIME_ZONES = {
    "us/eastern": "America/New_York",
    "us/central": "America/Chicago",
    "us/mountain": "America/Denver",
    "us/pacific": "America/Los_Angeles",
}
_PREEMPTION = {mode: mode for mode in ("off", "cancel", "requeue", "suspend")}
_DISK_GIB = 200


def convert_file(file: Key, output: Target, choices: Choices, path: Path) -> None:
    slurm = file["slurm"]
    convert_name(output, [slurm["ClusterName"], file["StackName"]], choices.name, path.stem)
    dbd = slurm["SlurmDbd"]
    has_database = bool(dbd) and dbd["UseSlurmDbd"].flag is not False
    places = convert_places(file, output, choices, min_zones=1 + has_database)

    release = _release(slurm["SlurmVersion"], output["slurm"]["version"])
    zone = file["TimeZone"]
    output["timezone"].set(_TIME_ZONES.get(zone.word or "us/central", zone.text), zone)
    output["termination_protection"].copy_flag(file["termination_protection"], True)
    output["monitoring"]["alarm_topic"].copy(file["ErrorSnsTopicArn"])
    _host(slurm["SlurmCtl"], output["controllers"], "c6g.large")
    output["controllers"]["count"].copy(slurm["SlurmCtl"]["NumberOfControllers"])
    if has_database:
        database = output["accounting"]["database"]
        database.set("aurora", *_if_flag(dbd["UseSlurmDbd"]))
        database.note("this is a new database, with none of the old records.")
        _host(dbd, output["accounting"]["host"], "m6g.large")
    else:
        _other_slurmdbd(slurm["ExistingSlurmDbd"], output["accounting"], release)
    _federation(slurm["Federation"], output["federation"], str(output["name"].value))
    _job_history(slurm, output["accounting"]["job_history"])
    _policy(file, output["slurm"], path.parent)
    convert_storage(slurm["storage"], output, places.subnets)
    for queue in convert_queues(slurm, output):
        places.place(queue)
    machines = slurm["InstanceConfig"]["OnPremComputeNodes"]
    _on_premises(machines, output["on_premises"], path.parent, release)


def _release(old: Key, version: Target) -> SlurmRelease:
    """That tool names a tag, such as 24.11.5 or 24-11-5-1."""
    if release := RELEASES.get(".".join(old.word.replace("-", ".").split(".")[:2])):
        version.set(release.version, old)
    return release or DEFAULT


def _if_flag(key: Key) -> list[Key]:
    return [] if key.flag is None else [key]


def _host(old: Key, hosts: Target, default_type: str) -> None:
    kind, architecture = old["instance_type"], old["architecture"]
    is_x86 = architecture.word == "x86_64"
    hosts["instance_type"].copy(kind, "m6i.large" if is_x86 else default_type)
    if architecture.word in ("x86_64", "arm64"):
        hosts["instance_type"].mark_used(architecture)
    hosts["disk_gib"].copy(old["volume_size"], _DISK_GIB)


def _other_slurmdbd(old: Key, accounting: Target, release: SlurmRelease) -> None:
    flag, stack, host = old["UseSlurmDbd"], old["StackName"], old["HostnameFQDN"]
    if flag.flag is False:
        return
    if stack.text:
        accounting["cluster"].set(cluster_name(stack.text), stack, *_if_flag(flag))
        accounting["cluster"].note("import that cluster too, and deploy it first.")
    elif host.text:
        slurmdbd = accounting["slurmdbd"]
        slurmdbd["host"].set(host.text, host, *_if_flag(flag))
        slurmdbd.note(
            f"it must run Slurm {release.version}, or up to three releases later. Name its munge "
            "key as secret."
        )


def _federation(old: Key, federation: Target, own_name: str) -> None:
    if not (name := old["Name"]).text:
        return
    federation["name"].set(cluster_name(name.text), name)
    if federation["name"].value != name.text:
        federation["name"].note(f"is now called {federation['name'].value}.", name)
    for stack in old["FederatedClusterStackNames"].items():
        if stack.text and cluster_name(stack.text) != own_name:
            federation["clusters"].add(cluster_name(stack.text), stack)
    federation.note("only slurmtide's clusters can be members. Import the others too.")


def _on_premises(old: Key, new: Target, folder: Path, release: SlurmRelease) -> None:
    if not (file := old["ConfigFile"]).text:
        return
    # The new file may be saved anywhere.
    new["nodes_file"].set(os.path.abspath(folder / file.text), file, required=True)
    new["cidr"].copy(old["CIDR"], required=True)
    if (partition := old["Partition"]).text:
        new["queue"].set(slug(partition.text, 40) or "onprem", partition)
        if new["queue"].value != partition.text:
            new["queue"].note(f"is now called {new['queue'].value}.", partition)

    new.note(
        "keep the nodes file beside this one. Each machine needs the new key, and Slurm "
        f"{release.version} or up to three releases earlier."
    )


def _job_history(slurm: Key, history: Target) -> None:
    kind, place = slurm["JobCompType"], slurm["JobCompLoc"]
    if kind.word == "jobcomp/elasticsearch" and place.text:
        history.set(place.text, kind, place)
    else:
        kinds = {"none": "none", "filetxt": "file", "elasticsearch": "opensearch"}
        default = "opensearch" if slurm["ElasticSearch"] else "file"
        history.choose(kind, {f"jobcomp/{name}": ours for name, ours in kinds.items()}, default)


def _policy(file: Key, slurm: Target, folder: Path) -> None:
    old = file["slurm"]["SlurmCtl"]
    if old["PreemptType"].word in ("", "preempt/partition_prio"):
        slurm["preemption"].choose(old["PreemptMode"], _PREEMPTION, "requeue")
        slurm["preemption"].mark_used(old["PreemptType"])
    slurm["settings"]["PreemptExemptTime"].copy(old["PreemptExemptTime"])
    for entry in file["Licenses"].entries():
        for name in ("Count", "Server", "Port"):
            slurm["licenses"][entry.name][name.lower()].copy(entry[name], required=name != "Port")
        if (script := entry["StatusScript"]).text:
            query = slurm["licenses"][entry.name]["query"]
            query.set(os.path.abspath(folder / script.text), script)
            query.note("here it only prints what is in use: `lmstat -a`'s report, or the number.")
