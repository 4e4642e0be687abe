"""Queues with prices on a real slurmctld, whose nodes are given to jobs and never boot."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass

from slurmtide.runtime import paths
from slurmtide.runtime.controller.apply import price_table
from slurmtide.runtime.cost.prices import Prices, product
from slurmtide.runtime.manager.node_layout import NodeLayout
from slurmtide.runtime.manager.rules.weights import weights_by_price
from slurmtide.runtime.slurm.nodelists import expand, fold
from support import node_sets
from support.commands import wait_for
from support.simulation.cluster import settings_for

from .conftest import SETTINGS


def file_of(queues):
    """Each queue is YAML, or a list of `node_sets.Pool`."""

    def as_yaml(pools):
        keys = (f"p{n}: {{instance_types: {p.type}, max: {p.max}}}" for n, p in enumerate(pools))
        return pools if isinstance(pools, str) else f"{{pools: {{{', '.join(keys)}}}}}"

    return "queues:\n" + "".join(f"  {name}: {as_yaml(keys)}\n" for name, keys in queues.items())


class Priced:
    def __init__(self, slurm, text, prices, *, has_table=True, accounting=False):
        """`prices` are by instance type. The weights are those that the manager would set."""
        self.slurm, self.settings = slurm, settings_for(SETTINGS + text)[0]
        self.layout = layout = NodeLayout(self.settings)
        known = Prices({product(k, r): v for k, v in prices.items() for r in layout.regions})
        self.prices = {key: prices.get(p.instance_types[0]) for key, p in layout.pools.items()}
        self.table = price_table.price_table(self.settings, known)
        slurm.start_afresh(text, accounting=accounting)
        self.set_table(self.table if has_table else "")
        updates = (
            f"update nodename={fold(layout.dynamic[pool.id])} weight={weight}\n"
            for queue in layout.config.queues
            for pool, weight in weights_by_price(layout, queue, known)
        )
        slurm.run("scontrol", "".join(updates))

    def set_table(self, text):
        path = paths.PRICE_TABLE
        self.slurm.run(f"mkdir -p {path.parent}; cat >{path}.new; mv {path}.new {path}", text)

    def submit(self, *options):
        """Returns each job's nodes, once all have them."""
        lines = (f"sbatch --parsable -D /srv {each} --wrap 'sleep 600'\n" for each in options)
        jobs = self.slurm.run("bash -e", "".join(lines)).split()
        waiting = f"squeue -h -tpending -j{','.join(jobs)} -o'%F %P %r'"
        try:
            wait_for(lambda: not self.slurm.run(waiting), "the jobs to get nodes", timeout=30)
        except AssertionError as error:
            error.add_note(self.slurm.run(waiting))
            raise
        nodes = defaultdict(set)
        for line in self.slurm.run("squeue -h -tconfiguring,running -o'%F %N'").splitlines():
            job, names = line.split()
            nodes[job].update(expand(names))
        return [nodes[job] for job in jobs]

    def pools(self, options):
        """The pool of each node that a job gets."""
        (nodes,) = self.submit(options)
        return sorted(self.layout.pool_of[node].id.name for node in nodes)

    def cost(self, nodes):
        return sum(self.prices[self.layout.pool_of[node].id] for node in nodes)


@dataclass(frozen=True)
class Outcome:
    kind: str
    request: node_sets.Request
    nodes: str
    ratio: float  # Of what the job's new nodes cost, to the least that any would.


def random_jobs(slurm, seed, rounds, *, has_table=True):
    """Each job has a queue of its own, which can hold it."""
    rng = random.Random(seed)
    prices, queues = node_sets.random_prices(rng), {}
    for number, kind in enumerate(list(node_sets.KINDS) * rounds):
        least = math.inf
        while least == math.inf:
            request = node_sets.KINDS[kind](rng)
            pools = node_sets.random_pools(rng, with_gpus="gpus" in kind or rng.random() < 0.2)
            least = node_sets.least_cost(request, pools, prices)
        queues[f"q{number}"] = (kind, request, pools, least)
    text = file_of({name: pools for name, (_, _, pools, _) in queues.items()})
    cluster = Priced(slurm, text, prices, has_table=has_table)
    earlier = (
        f"-p {name} -w {name}-dy-p0-1 -N1 -n{request.taken_of(pools[0])}"
        for name, (_, request, pools, _) in queues.items()
        if request.after
    )
    launched = set().union(*cluster.submit(*earlier))
    given = cluster.submit(*(f"-p {name} {each[1]}" for name, each in queues.items()))
    outcomes = []
    for (kind, request, pools, least), nodes in zip(queues.values(), given, strict=True):
        cost = cluster.cost(nodes - launched)
        ratio = cost / least if least else math.inf if cost else 1
        outcomes.append(Outcome(kind, request, f"{fold(nodes)} of {pools}", ratio))
    return outcomes
