"""`sacctmgr`: the accounts that a user may charge, which are the pool's groups."""

from collections.abc import Iterator

from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.sacct import STYLE_OPTIONS, style_of
from negotiator.cli.slurm.usage import NOT_NEEDED, Usage, show, split
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.groups.tree import GroupTree
from negotiator.pools.local.charging import charge, home_group
from negotiator.reports.slurm.tables import read_format
from negotiator.reports.slurm.text import CLUSTER, QOS

USAGE = Usage(
    "sacctmgr [OPTIONS] list {user|association|account|qos|cluster} [NAME] [format=FIELDS]",
    {
        **STYLE_OPTIONS,
        "-s --associations": "A line for each of a user's accounts.",
        "-h --help": NOT_NEEDED,
        "-i -r -Q --immediate --readonly --quiet": NOT_NEEDED,
    },
)
_OF_USERS = ("User", "DefaultAccount", "Account", "Cluster", "QOS")
#: The fields of each thing that can be listed.
_ENTITIES = {
    "users": _OF_USERS,
    "associations": ("Cluster", "Account", "User", "QOS"),
    "accounts": ("Account",),
    "qos": ("Name",),
    "clusters": ("Cluster",),
}
_WIDTH = 10


def run(words: list[str], pool: Pool) -> None:
    """Answer `list` or `show`. Accounts are changed in the pool's configuration."""
    given, rest = USAGE.read(words)
    if len(rest) < 2:
        raise NegotiatorError(f"usage: {USAGE.synopsis}")
    verb, typed, *conditions = rest
    if verb.lower() not in ("list", "show"):
        cause = "this command is not supported; groups are declared in the pool's configuration"
        raise NegotiatorError(f"{verb}: {cause}")
    entity = next((name for name in _ENTITIES if typed and name.startswith(typed.lower())), None)
    if not entity:
        raise NegotiatorError(f"{verb} {typed}: expected one of {', '.join(_ENTITIES)}")
    bare = [word for word in conditions if word.lower() not in ("where", "withassoc")]
    wanted, known = _conditions(bare, entity), _ENTITIES[entity]
    brief = entity == "users" and "associations" not in given and bare == conditions
    fields = read_format(
        wanted.pop("Format", known[:2] if brief else known), dict.fromkeys(known, _WIDTH)
    )
    rows = (
        tuple(row[name] for name, _ in fields)
        for row in _rows(pool, entity, wanted.get("User"))
        if all(row[name] in values for name, values in wanted.items())
    )
    show(style_of(given).lines(fields, dict.fromkeys(rows)))


def _conditions(words: list[str], entity: str) -> dict[str, list[str]]:
    """Read `user=ann`, `format=Account` and bare names, by the field that each is about."""
    fields, conditions = _ENTITIES[entity], dict[str, list[str]]()
    names = {name.lower(): name for name in (*fields, "Format")} | {
        "": fields[0],
        "name": fields[0],
    }
    for word in words:
        key, _, value = word.rpartition("=")
        if name := names.get(key.lower()) or names.get(key.lower().removesuffix("s")):
            conditions.setdefault(name, []).extend(split(value))
        else:
            raise NegotiatorError(f"the condition {key} is not supported")
    return conditions


def _rows(pool: Pool, entity: str, users: list[str] | None) -> Iterator[dict[str, str]]:
    tree, common = GroupTree(pool.policy), {"Cluster": CLUSTER, "QOS": QOS, "Name": QOS}
    groups = [group.name for group in tree.groups if group.parent]
    if entity == "accounts":
        yield from ({"Account": group} for group in groups)
    elif entity in ("qos", "clusters"):
        yield common
    else:
        for user in users or [pool.caller()[0]]:
            home = home_group(user, tree)
            row = common | {"User": user, "DefaultAccount": home.name if home else ""}
            yield from (row | {"Account": it} for it in groups if _may_charge(user, it, tree))


def _may_charge(user: str, group: str, tree: GroupTree) -> bool:
    job = ClassAd({"User": f"{user}@{CLUSTER}", "AccountingGroup": f"{group}.{user}"})
    try:
        charge(job, tree, administrator=False)
    except NegotiatorError:
        return False
    return True
