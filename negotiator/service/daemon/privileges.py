"""Giving up root for the condor account, for good.

Signing keys, tokens and some configuration files are readable by root alone, and may change while
we run. HTCondor's daemons turn back into root to read them. We keep just the Linux capability to
read any file.
"""

import ctypes
import os
import pwd
import re
from typing import NamedTuple

from negotiator.config.knobs import Knobs
from negotiator.errors import NegotiatorError

_PR_SET_KEEPCAPS = 8
_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE = 47, 2
_CAPABILITY_VERSION = 0x20080522
_CAP_DAC_OVERRIDE = 1 << 1
_CAP_DAC_READ_SEARCH = 1 << 2


class Ids(NamedTuple):
    """A Unix user and group, by number."""

    uid: int
    gid: int


def daemon_ids(knobs: Knobs) -> Ids | None:
    """Return the account that root is to become: that of CONDOR_IDS, or else condor."""
    if os.geteuid() != 0:
        return None
    if setting := os.environ.get("CONDOR_IDS") or knobs.text("CONDOR_IDS"):
        if numbers := re.fullmatch(r"(\d+)\.(\d+)", setting):
            return Ids(int(numbers[1]), int(numbers[2]))
        raise NegotiatorError(f"CONDOR_IDS: {setting!r} is not UID.GID")
    try:
        account = pwd.getpwnam("condor")
    except KeyError:
        raise NegotiatorError(
            "there is no account called condor to run as; set CONDOR_IDS"
        ) from None
    return Ids(account.pw_uid, account.pw_gid)


def become(ids: Ids) -> None:
    """Change from root to this user for good, but keep the capability to read any file.

    Only this thread, those that it starts later and the commands that they run keep it.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    # Effective, permitted and inheritable; then the same again for capabilities from 32 up.
    sets = (ctypes.c_uint32 * 6)()
    libc.capget(header, sets)
    # Containers commonly lack the first, and have only the wider second.
    kept = (sets[1] & _CAP_DAC_READ_SEARCH) or (sets[1] & _CAP_DAC_OVERRIDE)
    libc.prctl(_PR_SET_KEEPCAPS, 1, 0, 0, 0)
    os.setgroups([])
    os.setgid(ids.gid)
    os.setuid(ids.uid)
    if libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept, kept)):
        raise NegotiatorError(f"cannot give up root's powers: {os.strerror(ctypes.get_errno())}")
    # The configuration's `include command` lines may need those files too.
    libc.prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, kept.bit_length() - 1, 0, 0)
