import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiator.groups.allocation import allocate, in_whole_slots
from negotiator.groups.quotas import assign_quotas
from negotiator.groups.tree import GroupTree
from negotiator.policy.policy import GroupPolicy, Policy


def tree_of(*groups):
    return GroupTree(Policy(groups=groups))


def by_name(figures):
    return {group.name: figure for group, figure in figures.items()}


@pytest.mark.parametrize(
    ("submitter", "group"),
    [
        ("a.b.u@site.example", "A.b"),
        ("a.nosuch.v@example", "A"),
        ("A.B.c.d.u", "A.b"),
        ("first.last@example", "<none>"),
        ("a@example", "<none>"),
    ],
)
def test_a_submitter_belongs_to_the_deepest_declared_group(submitter, group):
    assert tree_of(GroupPolicy("A.b"), GroupPolicy("A")).group_of(submitter).name == group


def test_fractions_divide_what_static_siblings_leave_and_are_only_scaled_down():
    tree = tree_of(
        GroupPolicy("s", 4, static=True),
        GroupPolicy("d", 0.5),
        GroupPolicy("d.x", 0.9),
        GroupPolicy("d.y", 0.6),
    )
    assert by_name(assign_quotas(tree, 24, oversubscribe=False)) == {
        "<none>": (24, 10),
        "s": (4, 4),
        "d": (10, 0),
        "d.x": (6, 6),
        "d.y": (4, 4),
    }


def test_everything_under_a_group_of_no_quota_has_none():
    tree = tree_of(GroupPolicy("a"), GroupPolicy("a.x", 5, static=True))
    assert by_name(assign_quotas(tree, 10, oversubscribe=True))["a.x"] == (0, 0)


def test_siblings_are_served_before_cousins():
    shares = {"p": 0.5, "p.idle": 0.5, "p.busy": 0.5, "q": 0.5}
    tree = tree_of(*(GroupPolicy(n, share, accept_surplus=True) for n, share in shares.items()))
    demand = {group: 99.0 * (group.name in ("p.busy", "q")) for group in tree.groups}
    granted = by_name(allocate(tree, assign_quotas(tree, 12, False), demand).granted)
    assert (granted["p.busy"], granted["q"]) == (6, 6)


@st.composite
def trees(draw):
    names = []
    for number in range(draw(st.integers(1, 8))):
        names.append(f"{draw(st.sampled_from(['', *names]))}.g{number}".lstrip("."))
    fractions = st.integers(0, 20).map(lambda n: n / 20)
    return tree_of(
        *(GroupPolicy(name, draw(fractions), accept_surplus=draw(st.booleans())) for name in names)
    )


@given(trees(), st.integers(0, 50), st.data())
def test_an_allocation_respects_demand_the_pool_and_hard_quotas(tree, size, data):
    quotas = assign_quotas(tree, size, oversubscribe=False)
    demand = {group: float(data.draw(st.integers(0, 30))) for group in tree.groups}
    allocation = allocate(tree, quotas, demand)
    granted = allocation.granted
    for group in tree.groups:
        assert min(demand[group], quotas[group].own) <= granted[group] <= demand[group] + 1e-9
        if not group.policy.accept_surplus or group is tree.root:
            below = sum(granted[other] for other in tree.groups if group in other.path)
            assert below <= quotas[group].subtree + 1e-9
    if all(group.policy.accept_surplus for group in tree.groups):
        assert sum(granted.values()) == pytest.approx(min(size, sum(demand.values())))

    whole = in_whole_slots(allocation, tree, quotas, {}).granted
    assert all(amount.is_integer() for amount in whole.values())
    assert sum(whole.values()) <= sum(granted.values()) + 1e-9
