"""The maps that `userMap()` looks names up in, from the knobs that declare them."""

from pathlib import Path

from negotiator.config.knobs import Knobs
from negotiator.config.map_file import map_text, parse_map, read_map_file
from negotiator.errors import NegotiatorError
from negotiator.expr.name_map import Key, NameMap
from negotiator.expr.values import fold_case

NAMES_KNOB = "NEGOTIATOR_CLASSAD_USER_MAP_NAMES"


def read_user_maps(knobs: Knobs) -> dict[str, NameMap]:
    """Return the maps by lower-case name. As in HTCondor, one that cannot be read is left out.

    Each is noted in `consulted` as data, so that a copy of the settings needs no file.
    """
    maps = {}
    for name in knobs.words(NAMES_KNOB):
        file_knob, data_knob = f"CLASSAD_USER_MAPFILE_{name}", f"CLASSAD_USER_MAPDATA_{name}"
        key = Key.PREFIX if knobs.flag(f"CLASSAD_USER_MAP_PREFIX_{name}", False) else Key.LITERAL
        try:
            if path := knobs.macros.get(file_knob):
                names = read_map_file(Path(path), knobs, key)
            elif text := knobs.macros.get(data_knob):
                names = parse_map(text, data_knob, knobs, key)
            else:
                raise NegotiatorError(f"neither {file_knob} nor {data_knob} is set")
        except NegotiatorError as error:
            knobs.warn(NAMES_KNOB, f"the map {name} is left out: {error}")
        else:
            maps[fold_case(name)] = names
            knobs.consulted[data_knob] = map_text(names)
    return maps
