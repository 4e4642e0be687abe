"""The backup of Slurm's state, and a restore of it that is cut short anywhere."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.runtime.commands import CommandError, run
from slurmtide.runtime.controller.upgrade import state_files

OLD, NEW = RELEASES["24.11"], RELEASES["26.05"]
JOBS = st.sets(st.integers(1, 25), max_size=5)


class _KilledError(Exception):
    pass


def save(state, protocol, jobs, *, age=0):
    """As slurmctld does: packstr and pack16 begin each file."""
    state.mkdir(exist_ok=True)
    header = (17).to_bytes(4) + b"PROTOCOL_VERSION\0" + (protocol << 8).to_bytes(2)
    for name in ("job_state", "node_state", f"only_of_{protocol}_state"):
        (state / name).write_bytes(header + repr(sorted(jobs)).encode())
    (state / "next-job-id").write_text(str(protocol))
    for job in jobs:
        if not (folder := state / f"hash.{job % 10}/job.{job}").exists():
            folder.mkdir(parents=True)
            (folder / "script").write_text(f"echo {job}")
            os.utime(folder, (then := folder.stat().st_mtime - age, then))


def contents(folder, pattern):
    return {file.relative_to(folder): file.read_bytes() for file in folder.glob(pattern)}


@settings(max_examples=15)
@given(settled=JOBS, late=JOBS, since=JOBS, commands=st.integers(0, 12))
def test_a_restore_that_is_cut_short_still_counts_as_to_be_done(settled, late, since, commands):
    left = None

    def run_as_anyone(argv, **options):
        nonlocal left
        if left is not None and (left := left - 1) < 0:
            raise _KilledError
        return run([w for w in argv if not str(w).startswith(("--owner", "--group"))], **options)

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(state_files, "STATE", state := Path(folder, "state"))
        patch.setattr(state_files, "BACKUPS", Path(folder, "backups"))
        patch.setattr(state_files, "run", run_as_anyone)
        save(state, OLD.protocol, settled, age=600)
        state_files.start_copy(backup := state_files.backup_folder(NEW))
        save(state, OLD.protocol, settled | late)
        state_files.finish_copy(backup)
        scripts, files = contents(state, "hash.*/*/script"), contents(state, "*_state")
        subprocess.run(["sh", "-c", "rm -rf hash.*"], cwd=state, check=True)
        save(state, NEW.protocol, since)

        left = commands
        with suppress(_KilledError):
            state_files.put_back(backup)
        left = None
        if state_files.written_by() == NEW:
            state_files.put_back(backup)

        assert state_files.written_by() == OLD
        assert contents(state, "*_state") == files
        assert contents(state, "hash.*/*/script").items() >= scripts.items()
        assert (state / "next-job-id").read_text() == str(NEW.protocol)


def test_state_of_an_unknown_release_is_not_taken_for_none(tmp_path, monkeypatch):
    monkeypatch.setattr(state_files, "STATE", tmp_path)
    assert state_files.written_by() is None

    save(tmp_path, 99, [])

    with pytest.raises(CommandError, match="does not know"):
        state_files.written_by()
