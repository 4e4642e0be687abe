"""ParallelCluster's side: its node package as published, set up as its cookbook would."""

import fcntl
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..config.catalog import ec2_catalog
from ..config.catalog.slurm_releases import SlurmRelease
from ..localcloud.ec2.types import Instance
from ..localcloud.machines.image import IMAGES
from .aws import Aws
from .sandbox import ENVIRONMENT, BenchmarkError, Sandbox, wait_for
from .shape import CLUSTER, CONTROLLER, DOMAIN, REGION, SUBNET, Pool, Shape
from .stores import Json

VERSION = "3.16.1"

# With Debian 13's boto3, so that both sides have the same Python and the same SDK.
_PACKAGES = (f"aws-parallelcluster-node=={VERSION}", "boto3==1.37.9", "botocore==1.37.9")
_PYTHON = "3.13"
_LAYER = IMAGES.parent / f"benchmarks/parallelcluster-{VERSION}"
_VENV = "/opt/parallelcluster/venv"
_LIBRARY = f"{_VENV}/lib/python{_PYTHON}/site-packages"
_SCRIPTS = "/opt/parallelcluster/scripts"
_PLUGIN = "/etc/parallelcluster/slurm_plugin"
_LOGS = "/var/log/parallelcluster"
_HEARTBEAT = f"{_LOGS}/clustermgtd_heartbeat"
_ADMIN = "pcluster-admin"

# The settings of its cookbook that bear on scheduling and power saving. Its Prolog, a health
# check, is left out, and so is its more verbose log.
_SLURM = {
    "ClusterName": CLUSTER,
    "SlurmctldHost": f"{CONTROLLER}(127.0.0.1)",
    "SlurmUser": "slurm",
    "StateSaveLocation": "/var/spool/slurmctld",
    "SlurmctldPidFile": "/run/slurm/slurmctld.pid",
    "SlurmctldParameters": (
        "idle_on_node_suspend,power_save_min_interval=30,cloud_dns,node_reg_mem_percent=75"
    ),
    "CommunicationParameters": "NoAddrCache",
    "SchedulerParameters": "nohold_on_prolog_fail",
    "AuthInfo": "cred_expire=70",
    "ResumeProgram": f"{_SCRIPTS}/slurm_resume",
    "SuspendProgram": f"{_SCRIPTS}/slurm_suspend",
    "ResumeFailProgram": f"{_SCRIPTS}/slurm_suspend",
    "ResumeRate": 0,
    "SuspendRate": 0,
    "ResumeTimeout": 2100,
    "SuspendTimeout": 120,
    "SlurmdTimeout": 180,
    "MessageTimeout": 60,
    "BatchStartTimeout": 180,
    "TreeWidth": 30,
    "ReturnToService": 1,
    "EnforcePartLimits": "ALL",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU",
}

_WRITTEN_FOR = "25.11"  # From there on, `instanceid=` takes a list, and a requeue can be expedited.

# On an earlier Slurm, the rest of an update with such a list goes first, and the ids follow one by
# one in the background, off its clock.
_SCONTROL = """#!/bin/bash
last=${!#}
[[ $last == instanceid=*,* ]] || exec scontrol "$@"
scontrol "${@:1:$#-1}" || exit
IFS=, read -ra nodes <<<"${2#nodename=}"
IFS=, read -ra ids <<<"${last#instanceid=}"
for n in "${!ids[@]}"; do echo "update nodename=${nodes[n]} instanceid=${ids[n]}"; done |
  setsid --fork scontrol >/dev/null 2>&1
"""
# slurm_resume fails on a member that it does not know, and 26.05 gives each job two more.
_COPY = """sed -E 's/"(exclusive|priority)": *("[^"]*"|[0-9]+),//g'"""


def has_its_features(slurm: SlurmRelease) -> bool:
    return slurm.version >= _WRITTEN_FOR


def install(image: str) -> Path:
    """A layer with its own Python environment. It is made once, from PyPI."""
    _LAYER.parent.mkdir(parents=True, exist_ok=True)
    with (_LAYER.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _LAYER.exists():
            with tempfile.TemporaryDirectory(dir=_LAYER.parent) as folder:
                _build(Path(folder), image).rename(_LAYER)
    return _LAYER


def _build(folder: Path, image: str) -> Path:
    print(f"Installing ParallelCluster's node package in {_LAYER}", file=sys.stderr)
    venv = folder / "layer" / _VENV.lstrip("/")
    pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-compile", "--only-binary=:all:"]
    pip += [f"--python-version={_PYTHON}", f"--target={folder}/layer{_LIBRARY}", *_PACKAGES]
    if subprocess.run(pip).returncode:
        raise BenchmarkError("pip failed, as told above. Check the way to PyPI, or use --alone.")
    (venv / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = false\n")
    (venv / "bin").mkdir()
    (venv / "bin/python").symlink_to("/usr/bin/python3")
    # Without bytecode, each call of a hook would compile boto3 first.
    script = (
        "from slurmtide.benchmarks import peer; import pathlib, sys; "
        "peer.compile_in(pathlib.Path(sys.argv[1]), sys.argv[2])"
    )
    subprocess.run(["unshare", "--net", sys.executable, "-Pc", script, folder, image], check=True)
    return folder / "compiled"


def compile_in(folder: Path, image: str) -> None:
    with Sandbox.up(folder, [image]) as sandbox:
        layer = shutil.move(folder / "layer", sandbox.shared)
        sandbox.run(f"python3 -m compileall -qq {layer} || true")
    shutil.move(layer, folder / "compiled")


class Peer:
    loop_seconds = 60

    def __init__(
        self, shape: Shape, slurm: SlurmRelease, strategy: str, settings: Mapping[str, str]
    ) -> None:
        """`settings` are an admin's own, for slurm.conf."""
        self._shape = shape
        self._has_its_features = has_its_features(slurm)
        self._strategy = strategy
        self._settings = settings
        self.template_tags = {_template(pool): _tags(pool) for pool in shape.pools}

    def files(self) -> dict[str, str]:
        queues = self._shape.queues
        fleets = {name: {p.name: _fleet(p) for p in pools} for name, pools in queues.items()}
        nodelists = {name: ",".join(p.nodelist for p in pools) for name, pools in queues.items()}
        options = {
            "region": REGION,
            "cluster_name": CLUSTER,
            "dynamodb_table": "table",
            "hosted_zone": "zone",
            "dns_domain": DOMAIN,
            "head_node_private_ip": "127.0.0.1",
            "head_node_hostname": CONTROLLER,
            "heartbeat_file_path": _HEARTBEAT,
            "clustermgtd_heartbeat_file_path": _HEARTBEAT,
            "scaling_strategy": self._strategy,
        }
        lines = "".join(f"{key} = {value}\n" for key, value in options.items())
        return {
            "/etc/slurm/slurm.conf": self._slurm_conf(nodelists),
            **{
                f"{_PLUGIN}/parallelcluster_{name}.conf": f"[{name}]\n{lines}"
                for name in ("clustermgtd", "slurm_resume", "slurm_suspend")
            },
            f"{_PLUGIN}/fleet-config.json": json.dumps(fleets),
            "/opt/slurm/etc/pcluster/parallelcluster_partition_nodelist_mapping.json": json.dumps(
                nodelists
            ),
            "/opt/slurm/bin/scontrol": (
                '#!/bin/sh\nexec scontrol "$@"\n' if self._has_its_features else _SCONTROL
            ),
            "/opt/slurm/bin/sinfo": '#!/bin/sh\nexec /usr/bin/sinfo "$@"\n',
            # The real one starts Python, and asks DynamoDB.
            "/usr/local/bin/get-compute-fleet-status.sh": (
                """#!/bin/sh\necho '{"status": "RUNNING"}'\n"""
            ),
            f"{_SCRIPTS}/slurm_resume": (
                f"#!/bin/bash\nexport PATH=/usr/bin\necho $EPOCHREALTIME >>{_LOGS}/resumes\n"
                f'copy=$(mktemp); {_COPY} "$SLURM_RESUME_FILE" >"$copy"; chmod 644 "$copy"\n'
                f'sudo -u {_ADMIN} env SLURM_RESUME_FILE="$copy" {_program("slurm_resume")} "$@"\n'
            ),
            f"{_SCRIPTS}/slurm_suspend": (
                f'#!/bin/bash\n/usr/bin/sudo -u {_ADMIN} {_program("slurm_suspend")} "$@"\n'
            ),
        }

    def prepare(self, sandbox: Sandbox) -> None:
        # Its nodes' names resolve, so that Debian's 10 s retry of a lookup never holds it up.
        hosts = "".join(f"127.0.0.1 {node}\n" for p in self._shape.pools for node in p.names())
        sandbox.run(
            f"cat >>/etc/hosts; useradd --system {_ADMIN}; install -d -m 777 {_LOGS}; "
            f"echo 'slurm,{_ADMIN} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/parallelcluster",
            hosts,
        )

    def start(self, sandbox: Sandbox) -> None:
        as_admin = f"setpriv --reuid={_ADMIN} --regid={_ADMIN} --clear-groups"
        sandbox.detach("manager", f"{as_admin} {_program('clustermgtd')}")

    def wait_until_ready(self, sandbox: Sandbox) -> None:
        wait_for(lambda: sandbox.read(_HEARTBEAT), "clustermgtd's first heartbeat", 180)

    def asked_at(self, sandbox: Sandbox, allocated_at: float) -> float:
        return float(sandbox.read(f"{_LOGS}/resumes").split()[0])

    def binding_in(self, item: Json) -> tuple[str, str] | None:
        return item["Id"]["S"], item["InstanceId"]["S"]

    def seed(self, aws: Aws, pool: Pool) -> Mapping[str, Instance]:
        instances = aws.seed(_template(pool), pool.instance_type, {}, pool.nodes)
        return dict(zip(pool.names(), instances, strict=True))

    def _slurm_conf(self, nodelists: Mapping[str, str]) -> str:
        settings = {**_SLURM, **self._settings, "SuspendTime": self._shape.idle_seconds}
        if self._has_its_features:
            settings["SlurmctldParameters"] += ",enable_expedited_requeue"
        lines = [f"{key}={value}" for key, value in settings.items()]
        for pool in self._shape.pools:
            known = ec2_catalog.instance_types()[pool.instance_type]
            lines.append(
                f"NodeName={pool.nodelist} State=CLOUD CPUs={known.vcpus} Weight=1000 "
                f"RealMemory={int(known.memory_mib * 0.95)} "
                f"Feature=dynamic,{pool.instance_type},{pool.name}"
            )
        for at, (name, nodes) in enumerate(nodelists.items()):
            line = f"PartitionName={name} Nodes={nodes} Default={'NO' if at else 'YES'}"
            if "Memory" in settings["SelectTypeParameters"]:  # Or each job would take a whole node.
                line += f" DefMemPerCPU={min(map(_memory_per_cpu, self._shape.queues[name]))}"
            lines.append(line)
        return "\n".join([*lines, ""])


def _memory_per_cpu(pool: Pool) -> int:
    known = ec2_catalog.instance_types()[pool.instance_type]
    return int(known.memory_mib * 0.95) // known.vcpus


def _program(name: str) -> str:
    """sudo empties the environment, so it is given anew."""
    variables = (f"{key}={value}" for key, value in ENVIRONMENT.items())
    return shlex.join(["env", *variables, f"{_VENV}/bin/python", f"{_LIBRARY}/bin/{name}"])


def _template(pool: Pool) -> str:
    return f"{CLUSTER}-{pool.queue}-{pool.name}"


def _tags(pool: Pool) -> dict[str, str]:
    """As many as our instances have, so that both sides read records of one size."""
    own = {
        "cluster-name": CLUSTER,
        "node-type": "Compute",
        "queue-name": pool.queue,
        "compute-resource-name": pool.name,
        "version": VERSION,
        "networking": "EFA=NONE",
    }
    return {"Name": "Compute"} | {f"parallelcluster:{key}": value for key, value in own.items()}


def _fleet(pool: Pool) -> Json:
    return {
        "Api": "create-fleet",
        "CapacityType": "on-demand",
        "AllocationStrategy": "lowest-price",
        "Instances": [{"InstanceType": pool.instance_type}],
        "Networking": {"SubnetIds": [SUBNET]},
    }
