"""Chooses the release of Slurm that this host's commands and units start.

The system's own files are kept aside, and links into the release's folder take their place. No
library or plugin is touched, so a process of the former release goes on undisturbed.
"""

import os
from pathlib import Path

from ...config.catalog.slurm_releases import FIRST, RELEASES, SlurmRelease

SLURMCTLD = "/usr/sbin/slurmctld"

_ASIDE = Path("/usr/lib/slurmtide/system-slurm")
_PAM_MODULE = "pam_slurm_adopt.so"
_SLURMDBD = Path("/usr/sbin/slurmdbd")


def release_in_use(program: str = "/usr/bin/scontrol") -> SlurmRelease:
    prefix = str(Path(program).resolve().parents[1])
    return next((row for row in RELEASES.values() if row.prefix == prefix), FIRST)


def program_of(release: SlurmRelease, name: str) -> Path:
    """A command of that release, whichever is in use."""
    is_aside = release.is_the_systems and release_in_use(f"/usr/bin/{name}") != release
    return _ASIDE / name if is_aside else Path(release.prefix, "bin", name)


def use_slurm(release: SlurmRelease) -> None:
    """All but slurmdbd, which has its own turn in an upgrade. It can be cut short anywhere."""
    for place in _places() - {_SLURMDBD}:
        _point(place, release)


def use_slurmdbd(release: SlurmRelease) -> None:
    _point(_SLURMDBD, release)


def _places() -> set[Path]:
    """A daemon counts only if the system has it, and so its unit."""
    trees = [Path(row.prefix) for row in RELEASES.values() if not row.is_the_systems]
    commands = {Path("/usr/bin", file.name) for tree in trees for file in tree.glob("bin/*")}
    others = {Path("/usr/sbin", file.name) for tree in trees for file in tree.glob("sbin/*")}
    folders = ("/usr/lib64", f"/usr/lib/{os.uname().machine}-linux-gnu")
    others |= {Path(folder, "security", _PAM_MODULE) for folder in folders}
    return commands | {place for place in others if place.exists()}


def _point(place: Path, release: SlurmRelease) -> None:
    aside = _ASIDE / place.name
    is_ours = place.is_symlink() and place.readlink().is_relative_to("/opt")
    folder = "lib/security" if place.name == _PAM_MODULE else place.parent.name
    target = Path(release.prefix, folder, place.name)
    if release.is_the_systems or not target.exists():
        if is_ours and os.path.lexists(aside):
            aside.replace(place)
        elif is_ours:
            place.unlink()
    elif not (is_ours and place.readlink() == target):
        if not is_ours and place.exists():
            _ASIDE.mkdir(parents=True, exist_ok=True)
            aside.unlink(missing_ok=True)
            os.link(place, aside, follow_symlinks=False)
        (draft := place.with_name(f".{place.name}.new")).unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(place)
