"""The keys of `slurm` and `on_premises`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from ...contracts.names import slurm_backup_name
from ..catalog.slurm_releases import DEFAULT, RELEASES, SlurmRelease
from ..duration import Duration
from ..validators import account_values, slurm_settings, values
from ..validators.values import boolean, duration, one_of, whole
from .hooks import Hook, Hooks
from .keys import Shorthand, derived, optional, required
from .updates import Change, Effect, Update, effect, entries, live

_voids_tokens = effect(Effect.LIVE, "All tokens are void for good.", lambda u: not u.after)
_node_lines = entries(
    "The on-premises line for {name} is new.",
    "The on-premises line for {name} goes. The deploy fails if that would end a job.",
)


def _changes_release(update: Update) -> Change:
    if RELEASES[update.after] > RELEASES[update.before]:
        return update.change(Effect.UPGRADES, "No job is lost.")
    name = slurm_backup_name(update.before)
    return update.change(
        Effect.REFUSED,
        f"No earlier Slurm can read its state. Put it back, or return to the time of the "
        f"upgrade with `slurmtide restore FILE slurm {name}`.",
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class License:
    count: int = required("How many there are", whole(1, 10**9), live)
    server: str | None = optional("Their licence server", values.host_name, live, None)
    port: int | None = optional("Its port", whole(1, 65_535), live, None)
    query: Hook | None = optional("A script that asks the server what is in use", Hook, live, None)


@dataclass(frozen=True, slots=True, kw_only=True)
class RestApi(Shorthand):
    enabled: bool = optional("Whether the controllers serve it", boolean, _voids_tokens)
    service_users: tuple[str, ...] = optional(
        "Users whose tokens are kept fresh", [account_values.account_name], live, ()
    )
    # Secrets Manager takes 100 versions of a secret a day.
    token_lifetime: Duration = optional(
        "Of their tokens", duration("1h", "30d"), live, Duration.parse("1d")
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Slurm:
    version: str | None = optional(
        f"Slurm's release. By default, the one that the cluster has, or {DEFAULT.version}",
        one_of("release of Slurm", list(RELEASES)),
        _changes_release,
        None,
    )
    settings: Mapping[str, str] = optional("Lines for slurm.conf", slurm_settings.LINES, live)
    include: ClassVar = optional("A file with further lines", values.line, live, None)
    cgroup: Mapping[str, str] = optional("Lines for cgroup.conf", slurm_settings.LINES, live)
    preemption: str = optional(
        "What a job of a higher queue does to others",
        one_of("way of preemption", ["off", "requeue", "cancel", "suspend"]),
        live,
        "off",
    )
    hooks: Hooks = field(  # The default is for stored settings that predate the key.
        default=Hooks(), metadata=optional("What runs for jobs and nodes", Hooks, live).metadata
    )
    plugstack: tuple[str, ...] = optional(
        "Lines for plugstack.conf", [slurm_settings.spank_line], live, ()
    )
    licenses: Mapping[str, License] = optional(
        "What jobs ask for with --licenses", {slurm_settings.feature: License}, live
    )
    rest_api: RestApi = optional("Slurm's REST API", RestApi, live)

    @property
    def release(self) -> SlurmRelease:
        """`deploy` and the controllers fill in the cluster's version, if the file names none."""
        return RELEASES[self.version] if self.version else DEFAULT


@dataclass(frozen=True, slots=True, kw_only=True)
class OnPremises:
    nodes_file: str = required("A file with their NodeName lines", values.line, _node_lines)
    cidr: str = required("Their addresses", values.address_range, live)
    queue: str = optional("The name of their queue", values.queue_name, live, "onprem")
    slurm: Mapping[str, str] = optional("Partition settings", slurm_settings.OF_A_QUEUE, live)
    nodes: Mapping[str, Mapping[str, str]] = derived()  # Each line's settings, by its node list.
