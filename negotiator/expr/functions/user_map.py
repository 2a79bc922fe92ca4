"""`userMap()`, which looks a name up in one of the maps that the evaluator was given."""

from negotiator.expr.functions.registry import all_strings, builtin
from negotiator.expr.functions.string_lists import entries
from negotiator.expr.runtime import Context
from negotiator.expr.values import ERROR, UNDEFINED, Result, fold_case, from_bytes, to_bytes

_NOT_GIVEN = object()


@builtin("userMap")
def _user_map(
    context: Context,
    name: Result,
    user: Result,
    preferred: Result = _NOT_GIVEN,
    default: Result = UNDEFINED,
) -> Result:
    """Return the user's whole list, or with `preferred` that item of it or else the first.

    A name such as `Groups.SSL` picks the map's lines of that method, in place of those of `*`.
    """
    if not all_strings(name, user):
        return ERROR if name is ERROR or user is ERROR else default
    name, dot, method = name.partition(".")
    names = context.run.user_maps.get(fold_case(name))
    found = names.lookup(method if dot else "*", user, context.run) if names else None
    if found is None:
        return default
    if preferred is _NOT_GIVEN:
        return found
    items = entries(context, found, ",")
    if type(preferred) is str:
        wanted = to_bytes(preferred).lower()
        items.sort(key=lambda item: item.lower() != wanted)
    return from_bytes(items[0]) if items else default
