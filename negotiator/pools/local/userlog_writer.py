"""A process that appends to users' files as those users, which a threaded service cannot.

Each line of its input is `[uid, gid, umask, path, text]`. It is answered with null, or with what
went wrong.
"""

import json
import os
import sys

from negotiator.pools.local.identity import acting_as

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY


def append(uid: int, gid: int, umask: int | None, path: str, text: str) -> str | None:
    """Add text to a user's file. Return what went wrong, if anything."""
    own = os.umask(0o077)
    os.umask(own if umask is None else umask)
    try:
        with acting_as(uid, gid):
            file = os.open(path, _FLAGS, 0o666)
            try:
                # /dev/stdout and its like name this process's own pipes.
                if any(os.path.sameopenfile(file, own) for own in (0, 1)):
                    return "it is not a file"
                content = os.fsencode(text)
                while content:
                    content = content[os.write(file, content) :]
            finally:
                os.close(file)
    except (OSError, ValueError) as error:
        return str(error)
    finally:
        os.umask(own)
    return None


if __name__ == "__main__":
    os.chdir("/")
    for line in sys.stdin:
        print(json.dumps(append(*json.loads(line))), flush=True)
