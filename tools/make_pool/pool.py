"""A pool's groups, sites, submitters and workloads, from which its ads are drawn."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from tools.draws import Draws
from tools.make_pool.presets import Preset
from tools.make_pool.shapes import Shape, draw_shape
from tools.make_pool.sites import draw_site


@dataclass(frozen=True)
class Submitter:
    """A user, and the group that the user submits in, if any."""

    user: str
    group: str | None

    @property
    def account(self) -> str:
        """The name that usage is charged to, without its domain."""
        return f"{self.group}.{self.user}" if self.group else self.user


@dataclass(frozen=True)
class Workload:
    """One submitter's jobs of one shape, which make one cluster."""

    submitter: Submitter
    shape: Shape


class Pool:
    """What all of a pool's ads are drawn from, with the one generator that draws them.

    Read `draw_slots` to its end first: it decides which jobs are running.
    """

    def __init__(self, preset: Preset, seed: int, consumption_policy: bool) -> None:
        self.preset = preset
        self.consumption_policy = consumption_policy
        self.rng = Draws(seed)
        self.tree = self.draw_tree()
        self.leaves = [g for g in self.tree if not any(o.startswith(g + ".") for o in self.tree)]
        self.sites = [draw_site(self.rng, number, self.leaves) for number in range(preset.sites)]
        self.submitters = [self.draw_submitter(number) for number in range(preset.submitters)]
        self.workloads = self.draw_workloads()
        self.weights = [self.rng.lognormvariate(0, 1.2) for _ in self.workloads]
        #: Cumulative weights, by which the workload of each running job is drawn.
        self.running_weights = list(accumulate(self.weigh_running()))
        self.running: list[list[str]] = [[] for _ in self.workloads]  # slot names, by workload

    def draw_tree(self) -> dict[str, float]:
        """Return each group's share of its parent, in a tree of up to three levels."""
        names = [f"dept{number}" for number in range(max(2, self.preset.groups // 6))]
        for number in range(len(names), self.preset.groups):
            parent = self.rng.choice([name for name in names if name.count(".") < 2])
            names.append(f"{parent}.team{number}")
        weights = {name: self.rng.randint(1, 6) for name in sorted(names)}
        totals: Counter[str] = Counter()
        for name, weight in weights.items():
            totals[name.rpartition(".")[0]] += weight
        return {
            name: weight * 1000 // totals[name.rpartition(".")[0]] / 1000
            for name, weight in weights.items()
        }

    def draw_submitter(self, number: int) -> Submitter:
        """Return a submitter, who is nearly always in a leaf group."""
        group = None if self.rng.chance(0.03) else self.rng.choice(self.leaves)
        return Submitter(f"user{number}", group)

    def draw_workloads(self) -> list[Workload]:
        """Return workloads that use every shape and submitter, with some shapes shared."""
        shapes = [
            draw_shape(self.rng, self.sites, self.preset.slots) for _ in range(self.preset.shapes)
        ]
        pairs = {(number % len(self.submitters), number) for number in range(len(shapes))}
        while len(pairs) < len(shapes) * 3 // 2:
            pairs.add((self.rng.randrange(len(self.submitters)), self.rng.randrange(len(shapes))))
        return [Workload(self.submitters[who], shapes[what]) for who, what in sorted(pairs)]

    def weigh_running(self) -> Iterator[float]:
        """Weigh the workloads so that each submitter's running cores come near its fair share."""
        demand: defaultdict[Submitter, float] = defaultdict(float)
        for workload, weight in zip(self.workloads, self.weights, strict=True):
            demand[workload.submitter] += weight * workload.shape.cpus**0.5
        members = Counter(submitter.group for submitter in self.submitters)
        shares: dict[str | None, float] = {None: 0.005}
        for name, share in self.tree.items():
            parent = name.rpartition(".")[0]
            shares[name] = share * (shares[parent] if parent else 1)
        for workload, weight in zip(self.workloads, self.weights, strict=True):
            submitter = workload.submitter
            yield weight / demand[submitter] * shares[submitter.group] / members[submitter.group]
