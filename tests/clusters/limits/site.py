"""The controller's sync against a real slurmdbd and slurmctld, whose nodes never boot."""

import json
import os
import re
import shlex
import time
from contextlib import contextmanager

import pytest

from slurmtide.runtime import paths
from slurmtide.runtime.controller.apply import partitions
from slurmtide.runtime.controller.policy import sync
from slurmtide.runtime.controller.policy.hand_changes import undone_by
from slurmtide.runtime.controller.rpc.budget_text import account_budgets, explain_budget
from slurmtide.runtime.cost.accounts import AccountCosts
from slurmtide.runtime.cost.allocation import Amount, Item, day_of
from slurmtide.runtime.cost.ledger import CostLedger
from slurmtide.runtime.cost.store import Store
from slurmtide.runtime.settings import parse_settings, save_settings
from support.commands import wait_for
from support.plain_slurm import PATH
from support.simulation.cluster import settings_for

from ..hpc.conftest import SETTINGS, Controller

# Every Linux has these users, so they are known both here and to Slurm.
ANN, BEN = "daemon", "bin"
QUEUES = "queues: {q: {pools: {p: {instance_types: c7i.4xlarge, max: 40}}}}\n"
_PATHS = (
    "SETTINGS ACTIVE SLURM_CONF PENDING NEW_USERS SAVE_ACCOUNTS POLICY_LOCK POLICY_RECORD "
    "ACCOUNT_TREE BUDGETS PUBLIC_BUDGETS SCHEDULING_PAUSED"
)


def settings_of(text):
    document = settings_for(SETTINGS + text)[0].document
    resources = document["resources"] | {"slurmdbd": {"host": "127.0.0.1", "port": 6819}}
    return parse_settings(json.loads(json.dumps(document | {"resources": resources})))


class Site:
    def __init__(self, slurm, folder):
        self.slurm, self.folder = slurm, folder
        self.store = Store(folder / "cost", folder / "cached-cost")
        (folder / "ACTIVE").touch()
        enter = shlex.join([*slurm._enter, "env", f"PATH={PATH}", f"SLURM_CONF={paths.SLURM_CONF}"])
        for name in ("sacct", "sacctmgr", "scontrol", "sdiag", "sinfo", "squeue"):
            (folder / name).write_text(f'#!/bin/sh\nexec {enter} {name} "$@"\n')
            (folder / name).chmod(0o755)

    @classmethod
    @contextmanager
    def up(cls, folders, *, release, slurmdbd):
        with (
            pytest.MonkeyPatch.context() as patch,
            Controller.up(folders.mktemp("slurm"), accounting=False, release=release) as slurm,
        ):
            patch.setenv("SLURMTIDE_SET", f"slurm.version={release.version}")
            # slurmctld tries for ten seconds to resolve a node's name, and a reconfigure waits.
            slurm.run("echo 127.0.0.1 q-dy-p-{1..40} >>/etc/hosts")
            if slurmdbd != release:
                slurm.run(f"ln -sf {slurmdbd.prefix}/sbin/slurmdbd /usr/sbin")
            slurm.start_slurmdbd()
            site = cls(slurm, folders.mktemp("controller"))
            site.start()
            yield site

    @contextmanager
    def as_controller(self):
        conf = self.slurm.attempt(f"cat {paths.SLURM_CONF}").stdout
        (self.folder / "SLURM_CONF").write_text(conf)
        with pytest.MonkeyPatch.context() as patch:
            for name in _PATHS.split():
                patch.setattr(paths, name, self.folder / name)
            patch.setattr(partitions, "_LOCK", self.folder / "pause.lock")
            patch.setattr(partitions, "PAUSED_STATES", self.folder / "paused.json")
            for wait in ("_LONGEST_WAIT", "_TIME_TO_LAUNCH", "_TIME_TO_SAVE"):
                patch.setattr(partitions, wait, 0)  # No node is there to launch a job.
            patch.setattr(sync, "_costs", AccountCosts(self.store))
            patch.setenv("PATH", f"{self.folder}:{os.environ['PATH']}")
            yield

    def start(self, text=QUEUES):
        self.slurm.start_afresh(text, accounting=True)
        with self.as_controller():
            save_settings(settings_of(text))

    def deploy(self, accounting, queues=QUEUES):
        """Returns what is pending."""
        settings = settings_of(text := f"{queues}accounting: {accounting}\n")
        with self.as_controller(), sync.policy_ahead(settings, "", is_joining=False):
            save_settings(settings)
        before = self.slurm.run("cat /etc/slurm/*.conf")
        self.slurm.apply(text, accounting=True)
        if self.slurm.run("cat /etc/slurm/*.conf") != before:
            self.slurm.run("scontrol reconfigure")
            self.slurm._wait_until("scontrol show partitions")
        return self.keep(undo=True)

    def keep(self, *, undo=False):
        """What the controller does each minute."""
        with self.as_controller():
            return sync.keep_policy(undo=undo)

    def diff(self, accounting):
        config = settings_of(f"{QUEUES}accounting: {accounting}\n").config
        with self.as_controller():
            return list(undone_by(config))

    def spend(self, now=None, **usd):
        now = now or time.time()
        sums = {Item(day_of(now), "jobs", "q", ANN, k): Amount(1, v) for k, v in usd.items()}
        self.store.prepare(is_private=False)
        self.store.save(CostLedger(now, now, sums=sums))

    def why(self, account):
        with self.as_controller():
            return explain_budget(account_budgets(), account)

    def by_hand(self, *commands):
        self.slurm.run("; ".join(f"sacctmgr -i {command}" for command in commands))

    def show(self, what):
        return self.slurm.run(f"sacctmgr -nP show {what}").splitlines()

    def in_force(self):
        """Each association's parent, QOS and limits, as the running slurmctld has them."""
        text = self.slurm.run("scontrol -o show assoc_mgr flags=assoc")
        fields = r"\b(?:Account|UserName|Lineage|GrpJobs|MaxJobs|MaxSubmitJobs|MaxWallPJ)=[^ (]*"
        return sorted(filter(None, (re.findall(fields, line) for line in text.splitlines())))

    def attempt(self, options, user=ANN):
        as_user = f"setpriv --reuid={user} --regid={user} --clear-groups"
        return self.slurm.attempt(f"{as_user} sbatch --parsable -D /tmp {options} --wrap true")

    def submit(self, options="", user=ANN):
        """slurmdbd's news of an account takes a moment to reach slurmctld."""
        return wait_for(lambda: self.attempt(options, user).stdout.strip(), options, timeout=20)

    def wait_for(self, job, outcome):
        """`outcome` is the reason for which it waits, or that it has nodes."""

        def now():
            return (
                self.slurm.job(job) if outcome == "CONFIGURING" else self.slurm.job(job, "Reason")
            )

        try:
            wait_for(lambda: now() == outcome, f"job {job} to show {outcome}", timeout=30)
        except AssertionError as error:
            error.add_note(self.slurm.run("squeue -o'%i %u %a %q %T %r'"))
            raise

    def cancel_all(self):
        self.slurm.attempt("squeue -h -o%F | sort -u | xargs -r scancel")
        self.slurm._wait_until('test -z "$(squeue -h)"')
