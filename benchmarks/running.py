"""Makes each run in a process and a network namespace of its own."""

import ctypes
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing.process import BaseProcess
from pathlib import Path

from ..config.catalog.slurm_releases import SlurmRelease
from ..localcloud.machines.image import IMAGES
from ..operations.local import rehearsal
from . import ours, peer
from .cases import CASES, Lane
from .cluster import OURS, PEER, Trial
from .sandbox import leave_the_network
from .stopwatch import Result

_PR_SET_PDEATHSIG = 1

Results = dict[str, dict[str, list[Result]]]  # by case and side


@dataclass(frozen=True, slots=True)
class _Run:
    case: str
    trial: Trial

    @property
    def answer(self) -> Path:
        return self.trial.folder / "result.json"


def run_cases(
    chosen: Sequence[tuple[str, str]], runs: int, scale: float, slurm: SlurmRelease
) -> Iterator[tuple[Results, int]]:
    """Each is a case and a side. Yields each lane's results, and how many of its runs failed."""
    os.umask(0o022)
    image, has_peer = rehearsal.set_up().baked, any(side != OURS for _, side in chosen)
    # Jobs write their output in here, and they do not see /tmp or /var/tmp.
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=IMAGES.parent) as top:
        layers = (str(ours.write_release(Path(top, "release"))), image)
        peer_layers = (str(peer.install(image)), image) if has_peer else ()
        for lane in Lane:
            planned = [
                _Run(name, replace(trial, slurm=slurm))
                for name, side in chosen
                if CASES[name].lanes[side] is lane
                for trial in trials_of(
                    name, side, Path(top), layers if side == OURS else peer_layers, runs, scale
                )
            ]
            # These are short, so a delay would weigh most on them. They come when least goes on.
            planned.sort(key=lambda run: run.case == "scarce" and run.trial.side != PEER)
            results, failures = defaultdict(dict), 0
            for run in _side_by_side(planned, lane):
                samples = json.loads(run.answer.read_text()) if run.answer.exists() else []
                results[run.case].setdefault(run.trial.side, []).extend(samples)
                failures += not samples
                figures = ", ".join(f"{each['seconds']:.2f} s" for each in samples)
                print(f"  {run.case}, {run.trial.side}: {figures or 'failed'}", file=sys.stderr)
                shutil.rmtree(run.trial.folder)
            yield dict(results), failures


def trials_of(
    name: str, side: str, top: Path, layers: tuple[str, ...], runs: int, scale: float
) -> Iterator[Trial]:
    """A Latin hypercube of phases, the same for both sides: no timer is hit by luck alone."""
    case, chance = CASES[name], random.Random(name)
    runs = min(runs, case.most_runs)
    count = 1 if case.is_one_trial else runs
    columns = [
        [(slot + chance.random()) / count for slot in chance.sample(range(count), count)]
        for _ in range(3)
    ]
    # Not drawn, as a case may be divided by another that is about as short as this wait.
    ticks = [(slot + 0.5) / count for slot in range(count)]
    for start, job, boot, tick in zip(*columns, ticks, strict=True):
        folder = Path(tempfile.mkdtemp(dir=top))
        folder.chmod(0o755)
        # A peer that runs alone does so since it is quick, and waits for none of its timers.
        is_quick_peer = side != OURS and case.lanes[side] is Lane.ALONE
        if not case.has_phases or case.is_one_trial or is_quick_peer:
            start = job = boot = 0
        size = scale * case.scale
        yield Trial(side, folder, layers, size, runs, start, job, boot, tick_phase=tick)


def _side_by_side(waiting: list[_Run], lane: Lane) -> Iterator[_Run]:
    """Yields each run when it has ended."""
    title, gap = lane.value
    if waiting:
        print(f"{time.strftime('%T')} {title}", file=sys.stderr)
    under_way: dict[BaseProcess, _Run] = {}
    next_start = 0.0
    try:
        while waiting or under_way:
            is_due = not under_way or time.monotonic() >= next_start
            if waiting and is_due:
                run = waiting.pop(0)
                process = multiprocessing.get_context("fork").Process(target=_make, args=(run,))
                process.start()
                under_way[process], next_start = run, time.monotonic() + gap
            time.sleep(0.1)
            for process in [each for each in under_way if not each.is_alive()]:
                yield under_way.pop(process)
    finally:
        for process in under_way:
            process.kill()
            process.join()


def _make(run: _Run) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    case = CASES[run.case]
    if not case.needs_network:
        leave_the_network()
    found = case.run(run.trial)
    samples = found if isinstance(found, list) else [found]
    run.answer.write_text(json.dumps([each | {"scale": run.trial.scale} for each in samples]))
