"""A small process that forks supervisors, which the service is too large and threaded to do.

Its standard input is a socket. Each message on it carries the channel of a new supervisor.
Its argument is the limit on open files that jobs are to have.
"""

import os
import resource
import signal
import socket
import sys
from contextlib import suppress

from negotiator.pools.local import supervisor


def main(open_files: int) -> None:
    """Fork a supervisor for each channel that the service sends, until the service hangs up."""
    os.chdir("/")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, most))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    service = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    while files := socket.recv_fds(service, 1, 1)[1]:
        # If there can be no more processes, the channel closes and the service tries again later.
        with socket.socket(fileno=files[0]) as channel, suppress(OSError):
            if os.fork() == 0:
                try:
                    service.close()
                    supervisor.serve(channel)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
