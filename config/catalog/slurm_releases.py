"""The releases of Slurm that a cluster can run, and all that slurmtide does differently on each.

A further release is a row here, and its source's pin in `resources/systems/steps/downloads.sh`.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class SlurmRelease:
    version: str  # Year and month, so a later one sorts last.
    protocol: int  # The number at the start of its state files.
    # Every host has this one, from install.sh. Any other lies beside it, in a folder of its own.
    is_the_systems: bool = False

    @property
    def prefix(self) -> str:
        return "/usr" if self.is_the_systems else f"/opt/slurm-{self.version}"


_ROWS = (
    SlurmRelease(
        "24.11",
        protocol=42,
        is_the_systems=True,
    ),
    SlurmRelease(
        "26.05",
        protocol=45,
    ),
)

RELEASES = {row.version: row for row in _ROWS}
DEFAULT = RELEASES["24.11"]  # For a new cluster whose file names none.
FIRST = RELEASES["24.11"]  # That of stored items and settings which name none.
