"""The cluster file's users and groups, with the same numbers on every host."""

import grp
import os
import pwd
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import files
from ..commands import CommandError, run

_DECLARED = Path("/etc/sysusers.d/slurmtide.conf")


def set_accounts(config: dict[str, Any]) -> None:
    users = config["users"]
    gids = {name: group["gid"] for name, group in config["groups"].items()}
    gids |= {name: user["uid"] for name, user in users.items()}
    lines = [f"g {name} {gid}" for name, gid in gids.items()]
    for name, user in users.items():
        lines.append(f"u {name} {user['uid']}:{name} - /home/{name} /bin/bash")
        lines += [f"m {name} {group}" for group in user["groups"]]
    _remove_all_but(lines)
    files.write(_DECLARED, "".join(f"{line}\n" for line in lines))
    run(["systemd-sysusers", _DECLARED], timeout=300)

    # sysusers takes another number without a word when the one asked for is in use.
    wrong = [name for name, gid in gids.items() if grp.getgrnam(name).gr_gid != gid]
    wrong += [name for name, user in users.items() if pwd.getpwnam(name).pw_uid != user["uid"]]
    if wrong:
        raise CommandError(
            f"this host already uses the name or the number of {', '.join(sorted(set(wrong)))}. "
            "Choose another in the cluster file."
        )
    rules = (
        f"{name} ALL=(ALL:ALL) NOPASSWD: ALL\n" for name, user in users.items() if user["sudo"]
    )
    files.write(Path("/etc/sudoers.d/slurmtide"), "".join(rules), mode=0o440)


def _remove_all_but(lines: list[str]) -> None:
    """sysusers only adds. Files, homes too, stay as they are."""
    before = _DECLARED.read_text().splitlines() if _DECLARED.exists() else []
    names = {tuple(line.split()[:2]) for line in lines}
    for line in reversed(before):
        kind, name, group, *_ = line.split()
        with suppress(KeyError):  # It is gone already.
            if kind == "m" and line not in lines and name in grp.getgrnam(group).gr_mem:
                run(["gpasswd", "--delete", name, group])
            elif kind == "u" and (kind, name) not in names and pwd.getpwnam(name):
                run(["userdel", "--force", name])
            elif kind == "g" and (kind, name) not in names and grp.getgrnam(name):
                run(["groupdel", "--force", name])


def make_homes(config: dict[str, Any]) -> None:
    """Only the controller does this. A folder that is there is left as it is."""
    for name, user in config["users"].items():
        home = Path("/home", name)
        if os.path.lexists(home):
            continue
        draft = Path(tempfile.mkdtemp(dir=home.parent, prefix=f".{name}."))
        shutil.copytree("/etc/skel", draft, dirs_exist_ok=True)
        draft.chmod(0o750)
        for path in [*draft.rglob("*"), draft]:
            os.lchown(path, user["uid"], user["uid"])
        draft.rename(home)
