"""Counting what an object keeps alive."""

import gc


def objects_held_by(root):
    seen, found = set(), [root]
    while found := {
        id(each): each for each in found if id(each) not in seen and not callable(each)
    }:
        seen |= found.keys()
        found = gc.get_referents(*found.values())
    return len(seen)
