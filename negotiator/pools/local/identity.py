"""Unix users: their names, and acting as one of them."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager


def user_name(uid: int) -> str:
    """Return a user's name, or its number if it has none, as in many containers."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def groups_of(uid: int, gid: int) -> list[int]:
    """Return the ids of all the Unix groups of a user, `gid` among them."""
    return os.getgrouplist(user_name(uid), gid)


@contextmanager
def acting_as(uid: int, gid: int) -> Iterator[None]:
    """Take on a user's rights to files for a while, in the whole process, threads and all."""
    own_uid, own_gid, own_groups = os.geteuid(), os.getegid(), os.getgroups()
    if uid == own_uid:
        yield
        return
    os.setgroups(groups_of(uid, gid))
    try:
        os.setegid(gid)
        os.seteuid(uid)
        yield
    finally:
        os.seteuid(own_uid)
        os.setegid(own_gid)
        os.setgroups(own_groups)
