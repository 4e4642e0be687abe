"""The steps of an upgrade of Slurm, and what it asks of others."""

from collections.abc import Iterator

from ...config.model import Config
from ...config.model.updates import Change, Effect
from ...contracts.names import slurm_backup_name


def upgrade_changes(old: Config, new: Config) -> Iterator[Change]:
    former, wanted = old.slurm.release.version, new.slurm.release.version
    if old.slurm.release >= new.slurm.release:
        return
    if _slurmdbd_of(old) != _slurmdbd_of(new):
        text = "slurm.version and the accounting database change together. Deploy one at a time."
        yield Change(Effect.REFUSED, text)
    for number, step in enumerate(_steps(new, former, wanted), 1):
        yield Change(Effect.UPGRADES, f"{number}. {step}")
    back = f"slurmtide restore FILE slurm {slurm_backup_name(wanted)}"
    notes = [f"A failure before the state is converted rolls back. After that, run `{back}`."]
    if new.network.submitters.cidrs or new.network.submitters.security_groups:
        notes.append(f"Submitters go on working with {former}. Move them to {wanted} afterwards.")
    if new.on_premises:
        notes.append(
            f"On-premises nodes go on working with {former}. Move them to {wanted} afterwards."
        )
    if new.slurm.plugstack:
        notes.append(
            f"Each plugin in slurm.plugstack must be built for {wanted}, and for {former} while "
            "nodes run that."
        )
    yield from (Change(Effect.UPGRADES, note) for note in notes)


def _slurmdbd_of(config: Config) -> object:
    keys, database = config.accounting, config.database
    own = database and (database.type, database.host, database.name, database.from_snapshot)
    return keys and keys.has_slurmdbd and (own, keys.cluster, keys.slurmdbd)


def _steps(config: Config, former: str, wanted: str) -> Iterator[str]:
    yield f"Slurm {wanted} is built once, and put beside {former}. Jobs and commands go on."
    if config.has_embedded_database or config.database_server:
        yield (
            "The accounting database is backed up and converted, and slurmdbd moves. sacct and "
            "sacctmgr fail meanwhile, for longer with more records. Jobs go on."
        )
    elif config.accounting and config.accounting.has_slurmdbd:
        yield f"slurmdbd, which is not this cluster's, must be of {wanted} already."
    yield (
        "The pause: no job starts, and Slurm's commands wait or fail, for under a minute. The "
        "state is backed up and converted, and the controllers move. Running jobs go on."
    )
    if config.login.count:
        yield "Login nodes move. Their sessions stay."
    yield "Compute nodes take no new job, and are replaced as they empty."
