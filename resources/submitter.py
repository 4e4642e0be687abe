"""Joins this machine to a slurmtide cluster as a submitter or a node, or takes it out again.

mount        mounts the cluster's storage, now and at each boot
configure    sets up munge and Slurm's commands
run-jobs     as configure, and starts slurmd: this host's name must be in on_premises.nodes_file
sync-users   sends this machine's users and groups to the cluster, now and every five minutes
remove       undoes all these, and needs no cluster

The first four also keep the instance metadata service, NFS and Lustre to root.
It runs alone, as root, on the system's Python 3 and the AWS CLI.
"""

from __future__ import annotations

import base64
import grp
import json
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_FACTS = "{}"  # The deploy writes them here.
CLUSTER = json.loads(_FACTS)

_MARK = f" # slurmtide {CLUSTER.get('name')}"
_STATE = Path("/var/lib/slurmtide-submitter")
_KEY = Path("/etc/munge/munge.key")
_UNITS = Path("/etc/systemd/system")
_SACKD = _UNITS / "slurmtide-sackd.service"
_SLURMD = _UNITS / "slurmtide-slurmd.service"
_HOOKS = Path("/opt/slurmtide/bin")
_SYNC = _UNITS / "slurmtide-sync-users.service"
_TIMER = _SYNC.with_suffix(".timer")
_FIREWALL = _UNITS / f"slurmtide-{CLUSTER.get('name')}-firewall.service"
_RULES = Path(f"/etc/{_FIREWALL.stem}.nft")


def run(*argv: str | Path, stdin: str = "", check: bool = True) -> str:
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=900)
    except (OSError, subprocess.TimeoutExpired) as error:
        done = subprocess.CompletedProcess(argv, 1, "", str(error))
    if done.returncode and check:
        sys.exit(f"`{' '.join(map(str, argv))}` failed: {done.stderr.strip()}")
    return done.stdout


def aws(*argv: str, stdin: str = "", check: bool = True) -> str:
    return run("aws", "--region", CLUSTER["region"], *argv, stdin=stdin, check=check)


def in_bucket(name: str) -> str:
    return f"s3://{CLUSTER['bucket']}/submitters/{name}"


def own_lines(path: Path, lines: list[str]) -> list[str]:
    """Replace our lines in a file, and return those that it had."""
    before = path.read_text().splitlines() if path.exists() else []
    kept = [line for line in before if not line.endswith(_MARK)]
    path.write_text("".join(f"{line}\n" for line in kept + [each + _MARK for each in lines]))
    return [line for line in before if line.endswith(_MARK)]


def install(program: str, *packages: str, what: str = "") -> None:
    if shutil.which(program):
        return
    if not shutil.which("apt-get"):
        sys.exit(f"This machine lacks {program}. Install {what or 'it'}, then run this again.")
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    run("apt-get", "-qq", "update")
    run("apt-get", "-qq", "install", "--no-install-recommends", *packages)


def note_attachment() -> None:
    """So that `destroy` can warn of this machine."""
    aws("s3", "cp", "-", in_bucket(f"hosts/{socket.gethostname()}"), stdin="attached\n")


def keep_to_root() -> None:
    """As on the cluster's hosts. It comes before any key or mount that it guards."""
    install("nft", "nftables")
    rules = CLUSTER["rules"]
    for each in (each for each in CLUSTER["mounts"] if each["type"] == "nfs"):
        named = re.findall(r"(?:^|,)(?:mount)?port=([1-9][0-9]{0,4})", each["options"])
        spans = ([*map(int, ports.split("-"))] for ports in ("111", *each["ports"], *named))
        ports = {port for ends in spans for port in range(ends[0], min(ends[-1], 65535) + 1)}
        with suppress(OSError):  # Then it cannot be mounted either.
            addresses = socket.gethostbyname_ex(each["source"].partition(":")[0])[2]
            pairs = ", ".join(f"{address} . {port}" for address in addresses for port in ports)
            rules += f"add element inet slurmtide file_servers {{ {pairs} }}\n"
    is_new, nft = not _FIREWALL.exists(), shutil.which("nft")
    _RULES.write_text(rules.replace("inet slurmtide", f"inet {_FIREWALL.stem}"))
    _FIREWALL.write_text(
        "[Unit]\nDefaultDependencies=no\nWants=network-pre.target\n"
        "After=local-fs.target nftables.service\nBefore=network-pre.target\n"
        "PartOf=nftables.service\nReloadPropagatedFrom=nftables.service\n"
        f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart={nft} --file {_RULES}\n"
        f"ExecReload={nft} --file {_RULES}\n"
        "[Install]\nWantedBy=sysinit.target nftables.service\n"
    )
    run("systemctl", "enable", _FIREWALL.name)
    run("systemctl", "restart", _FIREWALL.name)
    if is_new:
        print(
            "From now on only root reaches the instance metadata service, NFS and Lustre from this "
            "machine. Its other users lose the instance's role, and NFS clients of their own.",
            file=sys.stderr,
        )


def mount() -> None:
    keep_to_root()
    install("nfsstat", "nfs-common")
    fstab, lines = Path("/etc/fstab"), {}
    ours = [line.split()[1] for line in fstab.read_text().splitlines() if line.endswith(_MARK)]

    def add(source: str | Path, wanted: str, kind: str, options: str) -> Path:
        path = Path(wanted)
        if wanted not in ours and (os.path.ismount(path) or any(path.glob("*"))):
            path = Path("/mnt", CLUSTER["name"], *path.parts[1:])
            print(f"{wanted} is in use here, so the cluster's is at {path}.")
        lines[path] = f"{source} {path} {kind} {options},_netdev,nofail 0 0"
        return path

    places = {}
    for each in sorted(CLUSTER["mounts"], key=lambda each: each["path"]):
        if each["type"] == "lustre" and not shutil.which("mount.lustre"):
            print(f"{each['path']} is left out, as this machine has no Lustre client.")
        else:
            places[each["path"]] = add(each["source"], each["path"], each["type"], each["options"])
    mount_lines(lines)
    has_own_apps = any(f"{each['path']}/".startswith("/apps/") for each in CLUSTER["mounts"])
    if not has_own_apps and os.path.isdir(apps := places["/home"] / ".apps"):
        add(apps, "/apps", "none", "bind")
        mount_lines(lines)
    note_attachment()


def mount_lines(lines: dict[Path, str]) -> None:
    own_lines(Path("/etc/fstab"), list(lines.values()))
    for path in lines:
        if any(os.path.islink(part) and part.lstat().st_uid for part in (path, *path.parents)):
            sys.exit(f"A user's link leads {path} elsewhere. Remove it, then run this again.")
        path.mkdir(parents=True, exist_ok=True)
        if not run("findmnt", "--noheadings", "--mountpoint", path, check=False):
            run("mount", path)


def cluster_key() -> bytes:
    """By the same rule as on the cluster's hosts."""
    asked = ("get-secret-value", "--output=json", "--secret-id", CLUSTER["cluster_key"])
    secret = json.loads(aws("secretsmanager", *asked))
    if "SecretBinary" in secret:
        return base64.b64decode(secret["SecretBinary"])
    with suppress(ValueError):
        decoded = base64.b64decode("".join(secret["SecretString"].split()), validate=True)
        if len(decoded) >= 32:
            return decoded
    return secret["SecretString"].encode()


def configure() -> None:
    attach()
    if not _SLURMD.exists():  # That fetches the config too.
        start_daemon(_SACKD, "sackd", "User=slurm\nRuntimeDirectory=slurm\n")
    print(run("sinfo"), end="")


def run_jobs() -> None:
    configure()
    name = socket.gethostname().partition(".")[0]
    if not run("sinfo", "--noheader", "--Node", f"--nodes={name}", check=False):
        sys.exit(f"The cluster has no node {name}. Add it to on_premises.nodes_file, and deploy.")
    # slurm.conf names these for every node, and Slurm drains one that lacks them.
    theirs = CLUSTER["task_prolog"] and f"exec {shlex.quote(CLUSTER['task_prolog'])}\n"
    _HOOKS.mkdir(parents=True, exist_ok=True)
    for hook, text in (("peers", ""), ("task-prolog", theirs)):
        (_HOOKS / hook).write_text(f"#!/bin/sh\n{text}")
    for path in (_HOOKS.parent, _HOOKS, _HOOKS / "peers", _HOOKS / "task-prolog"):
        path.chmod(0o755)
    drop_unit(_SACKD)
    limits = "Delegate=yes\nKillMode=process\nLimitMEMLOCK=infinity\nTasksMax=infinity\n"
    start_daemon(_SLURMD, "slurmd", f"{limits}RuntimeDirectory=slurm\n", "-N", name)
    print(f"{name} takes jobs.")


def check_slurm() -> None:
    """Slurm takes its own release and the three before it, however they were installed."""
    with tempfile.NamedTemporaryFile("w") as conf:  # sinfo reads one even to name its version.
        conf.write("ClusterName=none\nSlurmctldHost=localhost\n")
        conf.flush()
        said = run("env", f"SLURM_CONF={conf.name}", "sinfo", "--version", check=False)
    own, *earlier = CLUSTER["slurms"]
    if (found := re.search(r"[0-9]{2}\.[0-9]{2}", said)) and found[0] not in CLUSTER["slurms"]:
        sys.exit(
            f"This machine has Slurm {found[0]}, and the cluster {own}. Install {own}, or one of "
            f"{', '.join(earlier)}, then run this again. Debian 13's packages will do."
        )


def attach() -> None:
    key, owner = cluster_key(), _STATE / "cluster"
    if owner.exists() and owner.read_text() != CLUSTER["name"]:
        sys.exit(f"This machine submits to {owner.read_text()}. Run its remove command first.")
    if Path("/etc/slurm/slurm.conf").exists():
        sys.exit("This machine has a Slurm of its own, in /etc/slurm/slurm.conf. Use another.")
    install("sinfo", "slurm-client", "munge", what=f"munge and Slurm {CLUSTER['slurms'][0]}")
    check_slurm()
    keep_to_root()
    _STATE.mkdir(mode=0o700, exist_ok=True)
    if not owner.exists() and _KEY.exists():
        shutil.copy2(_KEY, _STATE / "munge.key")
    owner.write_text(CLUSTER["name"])
    put_key(key)

    controllers = CLUSTER["controllers"]
    own_lines(Path("/etc/hosts"), [f"{each['address']} {each['name']}" for each in controllers])
    note_attachment()


def start_daemon(unit: Path, program: str, service: str, *options: str) -> None:
    run("systemctl", "mask", "--now", program)  # The package would start it, and wait in vain.
    install(program, program)
    servers = ",".join(each["address"] for each in CLUSTER["controllers"])
    command = " ".join(
        [str(shutil.which(program)), "--systemd", "--conf-server", servers, *options]
    )
    unit.write_text(
        "[Unit]\nWants=network-online.target\n"
        "After=network-online.target remote-fs.target munge.service\n"
        f"[Service]\nType=notify\nExecStart={command}\n{service}Restart=always\nRestartSec=10\n"
        "[Install]\nWantedBy=multi-user.target\n"
    )
    run("systemctl", "daemon-reload")
    run("systemctl", "enable", "munge", unit.name)
    run("systemctl", "restart", unit.name)


def drop_unit(unit: Path) -> None:
    run("systemctl", "disable", "--now", unit.name, check=False)
    unit.unlink(missing_ok=True)


def put_key(key: bytes) -> None:
    _KEY.touch(mode=0o400)
    _KEY.write_bytes(key)
    shutil.chown(_KEY, "munge", "munge")
    run("systemctl", "restart", "munge")


def send_users() -> None:
    def is_a_persons(number: int) -> bool:
        return number >= 1000 and not 60_000 < number < 65_536

    people = [user for user in pwd.getpwall() if is_a_persons(user.pw_uid)]
    # A low gid is taken for the system's, unless it is somebody's primary one.
    primary = {user.pw_gid for user in people}
    groups = [g for g in grp.getgrall() if is_a_persons(g.gr_gid) or g.gr_gid in primary]
    users = {
        user.pw_name: {
            "uid": user.pw_uid,
            "gid": user.pw_gid,
            "groups": [each.gr_name for each in groups if user.pw_name in each.gr_mem],
        }
        for user in people
    }
    if odd := [name for name in users if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.-]{0,30}", name)]:
        print(f"The cluster cannot take these names: {', '.join(odd)}")
    accounts = {"users": users, "groups": {each.gr_name: each.gr_gid for each in groups}}
    aws("s3", "cp", "-", in_bucket("accounts.json"), stdin=json.dumps(accounts))


def sync_users() -> None:
    keep_to_root()
    send_users()
    command = f"{sys.executable} {Path(__file__).resolve()} send-users"
    _SYNC.write_text(f"[Service]\nType=oneshot\nUser=root\nExecStart={command}\n")
    _TIMER.write_text("[Timer]\nOnCalendar=*:0/5\n[Install]\nWantedBy=timers.target\n")
    run("systemctl", "daemon-reload")
    run("systemctl", "enable", "--now", _TIMER.name)


def remove() -> None:
    owner = _STATE / "cluster"
    is_ours = owner.exists() and owner.read_text() == CLUSTER["name"]
    sends = _SYNC.exists() and Path(__file__).name in _SYNC.read_text().replace("/", " ").split()
    daemons = ["sackd", "slurmd"] if _SLURMD.exists() else ["sackd"]
    for unit in [_TIMER, _SYNC] * sends + [_SACKD, _SLURMD] * is_ours:
        drop_unit(unit)
    if is_ours:
        run("systemctl", "unmask", *daemons)
        run("systemctl", "stop", "munge")
        _KEY.unlink(missing_ok=True)
        if (_STATE / "munge.key").exists():
            put_key((_STATE / "munge.key").read_bytes())
        shutil.rmtree(_STATE)
    own_lines(Path("/etc/hosts"), [])
    for line in reversed(own_lines(Path("/etc/fstab"), [])):
        run("umount", "--lazy", "--no-canonicalize", line.split()[1], check=False)
    drop_unit(_FIREWALL)
    _RULES.unlink(missing_ok=True)
    run("nft", "delete", "table", "inet", _FIREWALL.stem, check=False)
    run("systemctl", "daemon-reload")
    aws("s3", "rm", in_bucket(f"hosts/{socket.gethostname()}"), check=False)
    Path(__file__).unlink()


if __name__ == "__main__":
    verbs = {
        each.__name__.replace("_", "-"): each
        for each in (mount, configure, run_jobs, sync_users, send_users, remove)
    }
    if len(sys.argv) != 2 or sys.argv[1] not in verbs or os.geteuid():
        sys.exit(__doc__)
    os.environ["PATH"] += ":/usr/local/bin:/usr/local/sbin:/usr/sbin:/sbin"
    verbs[sys.argv[1]]()
