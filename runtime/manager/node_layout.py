"""The nodes and offerings that the settings define, worked out once."""

from functools import lru_cache
from sys import intern

from ...config.drift import setup_digest
from ...config.model import Config, Market, Pool, PoolId, Queue
from ..aws.instances import Instance, Offering
from ..settings import Settings
from ..slurm.nodelists import expand
from .records import Binding


def node_names(config: Config) -> set[str]:
    counts = {pool.static_prefix: pool.min for pool in config.pools()}
    counts |= {pool.dynamic_prefix: pool.max - pool.min for pool in config.pools()}
    return {f"{prefix}-{number + 1}" for prefix, count in counts.items() for number in range(count)}


class NodeLayout:
    def __init__(self, settings: Settings) -> None:
        self.config = settings.config
        self.resources = settings.resources
        self.key = settings.key
        self.release = settings.runtime
        self.regions = self.config.all_regions
        self.pools = {pool.id: pool for pool in self.config.pools()}
        self.queues = dict(self.config.queues)
        self.prewarming = [pool for pool in self.pools.values() if pool.prewarms]
        self.pool_of: dict[str, Pool] = {}
        # A retired node is in `pool_of`, with its former pool, and in no pool's own list.
        self.retired: dict[str, str] = {}
        for earlier in settings.retired:
            by_prefix = {pool.static_prefix: pool for pool in earlier.config.pools()}
            by_prefix |= {pool.dynamic_prefix: pool for pool in earlier.config.pools()}
            for name in expand(earlier.nodes):
                self.pool_of[name] = pool = by_prefix[name.rpartition("-")[0]]
                self.retired[name] = earlier.key
                self.queues.setdefault(pool.id.queue, earlier.config.queues[pool.id.queue])
        self.removed_queues = {*self.queues, *settings.retired_queues} - self.config.queues.keys()
        # The other retired nodes come back in a new shape.
        self.removed = self.retired.keys() - node_names(self.config) if self.retired else set()
        self._borrowers = {n: q.nodes_from for n, q in self.config.queues.items() if q.nodes_from}
        pools = self.pools.values()
        self.static = {p.id: self._names(p.static_prefix, p.min) for p in pools}
        self.dynamic = {p.id: self._names(p.dynamic_prefix, p.max - p.min) for p in pools}
        self.pool_of |= {name: pool for pool in self.pools.values() for name in self.nodes(pool.id)}
        roles = settings.resources.access_roles
        self.setups = {
            key: setup_digest(self.config, pool, has_job_role=f"queue/{key.queue}" in roles)
            for key, pool in self.pools.items()
        }
        self.images = settings.resources.images
        types = {(p.region, name) for p in self.pools.values() for name in p.instance_types}
        self.types_in = {
            region: tuple(sorted(name for where, name in types if where == region))
            for region, _ in types
        }
        # In the user's order: market first, then zone, then type.
        self.offerings = {
            pool.id: [
                Offering(name, zone, market)
                for market in pool.markets
                for zone in pool.zones
                for name in pool.instance_types
            ]
            for pool in self.pools.values()
        }
        self._suits = lru_cache(maxsize=4096)(self._suits_uncached)
        made = {self.config.region: settings.resources, **settings.regions}
        self.placement_groups = {
            k: v for stack in made.values() for k, v in stack.placement_groups.items()
        }
        self._templates = {
            pool.id: {
                market: template
                for market in pool.markets
                if pool.region in made
                and (template := made[pool.region].launch_templates.get(pool.template_key(market)))
            }
            for pool in self.pools.values()
        }
        # A secondary region's stack is deployed after the settings.
        self.unprovided = {pool.id for pool in self.pools.values() if not self._is_provided(pool)}

    def _is_provided(self, pool: Pool) -> bool:
        groups = self.placement_groups.get(str(pool.id), {})
        has_groups = not pool.placement_group or groups.keys() >= {*pool.zones}
        return has_groups and len(self._templates[pool.id]) == len(pool.markets)

    def nodes(self, pool: PoolId) -> list[str]:
        return self.static[pool] + self.dynamic[pool]

    def queue(self, pool: PoolId) -> Queue:
        return self.queues[pool.queue]

    def weights(self, name: str) -> dict[PoolId, int]:
        """Of a queue's dynamic nodes in slurm.conf: region by region, and the smallest first."""
        if not (queue := self.config.queues.get(name)):
            return {}
        places = {pool.region: 0 for pool in queue.pools.values()}
        places |= {region: place for place, region in enumerate(queue.regions)}
        pools = sorted(
            queue.pools.values(), key=lambda p: (places[p.region], p.shape.gpus, p.shape.cpus)
        )
        own = [pool.weight or len(pools) + rank for rank, pool in enumerate(pools, 1)]
        step = max(own, default=0)
        return {p.id: base + places[p.region] * step for p, base in zip(pools, own, strict=True)}

    def queues_on(self, pool: Pool) -> set[str]:
        """Those whose jobs may run on a pool's nodes."""
        names = {pool.id.queue, str(pool.id)}
        return {pool.id.queue, *(name for name, of in self._borrowers.items() if names & {*of})}

    def template(self, pool: PoolId, offering: Offering) -> tuple[str, str]:
        template = self._templates[pool][offering.market]
        return template.id, template.version

    def is_current(self, pool: PoolId, offering: Offering, template: str) -> bool:
        """Whether an instance is what a launch for the pool would give today."""
        return (
            pool in self.pools
            and offering.instance_type in self.pools[pool].instance_types
            and offering.zone in self.pools[pool].zones
            and any(template == f"{t.id}:{t.version}" for t in self._templates[pool].values())
        )

    def suits(self, binding: Binding) -> bool:
        """Whether the config still asks for such an instance, even if its image is older."""
        return self._suits(binding.pool, binding.offering, binding.setup)

    def _suits_uncached(self, pool_id: PoolId, offering: Offering, setup: str) -> bool:
        pool = self.pools.get(pool_id)
        # An on-demand launch may land in an open reservation, so only Spot can be told apart.
        is_spot = offering.market is Market.SPOT
        return (
            pool is not None
            and setup == self.setups[pool.id]
            and offering.instance_type in pool.instance_types
            and offering.zone in pool.zones
            and any((market is Market.SPOT) == is_spot for market in pool.markets)
        )

    def new_binding(self, instance: Instance, node: str, now: float) -> Binding:
        return Binding(
            instance.id,
            node,
            instance.pool,
            instance.offering,
            now,
            settings=self.retired.get(node, self.key),
            setup=self.setups.get(instance.pool, ""),
            slurm=self.config.slurm.release.version,
        )

    def _names(self, prefix: str, count: int) -> list[str]:
        names = (intern(f"{prefix}-{number}") for number in range(1, count + 1))
        return [name for name in names if name not in self.retired]
