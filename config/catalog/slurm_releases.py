"""The releases of Slurm that a cluster can run, and all that slurmtide does differently on each.

A further release is a row here, and its source's pin in `resources/systems/steps/downloads.sh`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True, order=True)
class SlurmRelease:
    version: str  # Year and month, so a later one sorts last.
    protocol: int  # The number at the start of its state files.
    accepts: tuple[str, ...]  # The releases that its submitters and nodes may have, latest first.
    # For resources/controller/plugin/slurmctld.c: sizes, and the offsets of members that move.
    plugin_layout: Mapping[str, int] = field(compare=False, repr=False)
    # The micro releases in which the offsets in jobs' and accounts' records were checked.
    checked_micros: range = field(compare=False, repr=False)
    # Lines for slurm.conf, which nodes of an earlier release must be able to read.
    settings: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    # State files that slurmctld insists on from its second start, and first saves after 5 minutes.
    late_state_files: tuple[str, ...] = ()
    # Every host has this one, from install.sh. Any other lies beside it, in a folder of its own.
    is_the_systems: bool = False
    # slurmdbd passes a change of an account down the whole tree, not only to the next level.
    updates_sub_accounts: bool = False

    @property
    def prefix(self) -> str:
        return "/usr" if self.is_the_systems else f"/opt/slurm-{self.version}"


_ROWS = (
    SlurmRelease(
        "24.11",
        protocol=42,
        accepts=("24.11", "24.05", "23.11", "23.02"),
        plugin_layout={
            "lock_count": 5,
            "request_size": 56,
            "thread_id_save": 448,
            "mail_type": 384,
            "mail_user": 392,
            "reboot": 520,
            "min_cpus": 268,
            "pn_min_memory": 312,
            "req_node_bitmap": 376,
            "whole_node": 480,
            "max_jobs": 168,
            "usage": 312,
            "array_recs": 56,
            "assoc_ptr": 72,
            "bit_flags": 112,
            "details": 216,
            "gres_list_req": 296,
            "job_resrcs": 440,
            "licenses": 464,
            "part_ptr": 680,
            "total_cpus": 1000,
            "tres_req_cnt": 1056,
        },
        checked_micros=range(4, 8),
        is_the_systems=True,
    ),
    SlurmRelease(
        "26.05",
        protocol=45,
        accepts=("26.05", "25.11", "25.05", "24.11"),
        plugin_layout={
            "lock_count": 6,
            "request_size": 64,
            "thread_id_save": 536,
            "mail_type": 400,
            "mail_user": 408,
            "reboot": 536,
            "min_cpus": 272,
            "pn_min_memory": 320,
            "req_node_bitmap": 392,
            "whole_node": 512,
            "max_jobs": 160,
            "usage": 296,
            "array_recs": 88,
            "assoc_ptr": 104,
            "bit_flags": 144,
            "details": 264,
            "gres_list_req": 352,
            "job_resrcs": 512,
            "licenses": 536,
            "part_ptr": 784,
            "total_cpus": 1136,
            "tres_req_cnt": 1192,
        },
        checked_micros=range(5, 6),  # A job's record grew after 26.05.3.
        # A --no-requeue job then outlives the loss of a node that it is still waiting for.
        settings={"SchedulerParameters": "requeue_on_resume_failure"},
        late_state_files=("resv_state", "trigger_state", "fed_mgr_state"),
        updates_sub_accounts=True,
    ),
)

RELEASES = {row.version: row for row in _ROWS}
DEFAULT = RELEASES["24.11"]  # For a new cluster whose file names none.
FIRST = RELEASES["24.11"]  # That of stored items and settings which name none.


def version_in(item: Mapping[str, Any]) -> str:
    """Of a binding, or of the settings in force. It may be one that this table lacks."""
    return item.get("slurm", FIRST.version)
