"""The solver against brute force, and at the sizes that real jobs have."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations_with_replacement, permutations, product

import pytest

from negotiator.matchmaker.placement.solver.problem import (
    Chunk,
    GaveUp,
    Headroom,
    NodeResources,
    Placed,
    Problem,
    SameConstraint,
    Shortfall,
)
from negotiator.matchmaker.placement.solver.solve import place


def is_valid(problem, units):
    """The rules of a placement, written out with none of the solver's code."""
    taken, drawn, hosts = Counter(), Counter(), Counter()
    for chunk, by_site in zip(problem.chunks, units, strict=True):
        if sum(by_site.values()) != chunk.count or not set(by_site) <= set(chunk.nodes):
            return False
        for node, count in by_site.items():
            own = Counter({name: each * count for name, each in chunk.each.items()})
            own.update(chunk.per_node)
            taken.update({(node, name): amount for name, amount in own.items()})
            own.update(chunk.shared_per_node)
            for index, headroom in enumerate(problem.headrooms):
                if headroom.nodes is None or node in headroom.nodes:
                    drawn[index] += own[headroom.resource]
            if chunk.apart is not None:
                hosts[chunk.apart, problem.nodes[node].host] += count
    agreed = [
        {constraint.values.get(s) for i in constraint.chunks for s in units[i]}
        for constraint in problem.constraints
    ]
    return (
        all(amount <= problem.nodes[s].room.get(name, 0) for (s, name), amount in taken.items())
        and all(amount <= problem.headrooms[index].room for index, amount in drawn.items())
        and all(count == 1 for count in hosts.values())
        and all(len(values) == 1 and None not in values for values in agreed)
    )


def brute_force(problem):
    ways = [
        [Counter(way) for way in combinations_with_replacement(chunk.nodes, chunk.count)]
        for chunk in problem.chunks
    ]
    return any(is_valid(problem, units) for units in product(*ways))


def random_problem(rng):
    size = rng.randint(2, 4)
    nodes = [
        NodeResources(
            f"h{rng.choice([i, i, i, 0])}",
            {"cpus": rng.randint(1, 5), "memory": rng.choice([3, 6])},
        )
        for i in range(size)
    ]
    style = rng.choice(["scatter", "equal", "mixed", "mixed"])
    chunks = [
        Chunk(
            count=rng.randint(1, 2 if style == "scatter" else 3),
            each={"cpus": 1}
            if style == "equal"
            else {"cpus": rng.randint(1, 2), "memory": rng.randint(0, 2)},
            nodes=rng.sample(range(size), rng.randint(max(1, size - 2), size)),
            per_node={"memory": 2} if style == "mixed" and rng.random() < 0.3 else {},
            shared_per_node={"licence": 1} if rng.random() < 0.3 else {},
            apart={"scatter": 0, "equal": None}.get(style, rng.choice([None, None, 0, 1])),
        )
        for _ in range(rng.randint(1, 3))
    ]
    headrooms = [
        Headroom(
            rng.choice(["cpus", "memory", "licence"]),
            rng.randint(0, 5),
            rng.choice([None, set(rng.sample(range(size), rng.randint(1, 2)))]),
        )
        for _ in range(rng.choice([0, 0, 1, 2]))
    ]
    constraints = [
        SameConstraint(
            rng.sample(range(len(chunks)), rng.randint(1, len(chunks))),
            {node: rng.choice("aab") for node in range(size) if rng.random() < 0.9},
        )
        for _ in range(rng.choice([0, 0, 0, 1, 2]))
    ]
    return Problem(chunks, nodes, headrooms, constraints)


def reordered(problem, order):
    constraints = [
        SameConstraint([order.index(i) for i in constraint.chunks], constraint.values)
        for constraint in problem.constraints
    ]
    return problem._replace(chunks=[problem.chunks[i] for i in order], constraints=constraints)


@pytest.mark.parametrize("seed", range(4))
def test_placement_agrees_with_brute_force_in_every_order_of_the_parts(seed):
    rng, verdicts = random.Random(seed), Counter()
    for _ in range(250):
        problem = random_problem(rng)
        possible = brute_force(problem)
        verdicts[possible] += 1
        for order in permutations(range(len(problem.chunks))):
            shuffled = reordered(problem, order)
            answer = place(shuffled)
            if possible:
                assert isinstance(answer, Placed), shuffled
                assert is_valid(shuffled, answer.units), shuffled
            else:
                assert isinstance(answer, Shortfall), shuffled
                assert answer.resource is None or answer.wanted > answer.available
    assert min(verdicts[True], verdicts[False]) > 40


def hosts(*cores):
    return [NodeResources(f"h{index}", {"cpus": count}) for index, count in enumerate(cores)]


def test_parts_that_fit_alone_and_in_total_may_still_need_one_host_twice():
    chunks = [Chunk(1, {"cpus": 1}, nodes, apart=0) for nodes in ([0], [0], [1, 2])]
    assert place(Problem(chunks, hosts(4, 4, 4))) == Shortfall((0, 1), "hosts", 2, 1)


def test_the_best_hosts_are_taken_unless_another_part_needs_them():
    chunks = [Chunk(2, {"cpus": 1}, [3, 2, 1, 0], apart=0), Chunk(1, {"cpus": 1}, [2], apart=0)]
    assert place(Problem(chunks, hosts(1, 1, 1, 1))) == Placed([{3: 1, 1: 1}, {2: 1}])


def test_unequal_parts_fill_thousands_of_hosts_exactly():
    everywhere = range(3000)
    chunks = [
        Chunk(2000, {"cpus": 4}, everywhere),
        Chunk(2000, {"cpus": 2}, everywhere[:1000]),
    ]
    problem = Problem(chunks, hosts(*[4] * 3000))
    assert is_valid(problem, place(problem).units)


def test_a_search_that_runs_out_of_steps_says_so_and_does_not_claim_a_proof():
    sizes = range(21, 61, 2)
    chunks = [Chunk(1, {"cpus": 2 * size}, range(4)) for size in sizes]
    problem = Problem(chunks, hosts(397, 399, 401, 405))
    assert isinstance(place(problem, search_steps=2000), GaveUp)
    roomy = problem._replace(chunks=[replace(chunk, each={"cpus": 70}) for chunk in chunks])
    assert isinstance(place(roomy, search_steps=2000), Placed)
