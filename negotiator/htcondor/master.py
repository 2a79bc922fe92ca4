"""Life under `condor_master`: what it hands down to us, and the keep-alives that it expects."""

import os
import re
import socket
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Self

from negotiator.htcondor.listener import Listener
from negotiator.htcondor.security.client import DaemonClient
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.codes import Code

_SHARED_PORT = re.compile(r"SharedPort:\S*?([^/*\s]+)\*(\d+)\*")
_COMMAND_SOCKET = re.compile(r"\s1 (\d+)\*")


@dataclass(frozen=True, slots=True)
class Master:
    """The `condor_master` that started us, and the sessions and socket that it handed down."""

    address: Address
    #: Between the master and us.
    session: Session | None
    #: Between all the daemons of this master.
    family: Session | None
    #: Our name behind the shared port, if the pool uses one.
    shared_port_id: str | None
    #: The listening socket that the master opened for us: a Unix one behind a shared port.
    descriptor: int | None

    @classmethod
    def inherited(cls, environ: MutableMapping[str, str]) -> Self | None:
        """Return the master that `environ` tells of, if any.

        Its variables are removed, so that no child of ours sees the keys.
        """
        public = environ.pop("CONDOR_INHERIT", "")
        private = environ.pop("CONDOR_PRIVATE_INHERIT", "")
        if len(public.split()) < 2:
            return None
        words = (word.partition(":") for word in private.split())
        sessions = {kind: Session.parse(key, inherited=True) for kind, _, key in words}
        shared, own = _SHARED_PORT.search(public), _COMMAND_SOCKET.search(public)
        return cls(
            address=Address.parse(public.split()[1]),
            session=sessions.get("SessionKey"),
            family=sessions.get("FamilySessionKey"),
            shared_port_id=shared[1] if shared else None,
            descriptor=int(shared[2]) if shared else int(own[1]) if own else None,
        )

    @property
    def sessions(self) -> list[Session]:
        """The sessions that the master handed down, which its daemons may resume with us."""
        return [session for session in (self.session, self.family) if session]

    def listener(self) -> Listener | None:
        """Listen on the socket that the master opened for us, if it did."""
        if self.descriptor is None:
            return None
        listening = socket.socket(fileno=self.descriptor)
        listening.setblocking(True)
        listening.set_inheritable(False)
        if self.shared_port_id:
            return Listener(listening, self.address.behind_shared_port(self.shared_port_id))
        listening.listen()
        return Listener(listening, self.address.at_port(listening.getsockname()[1]))

    def keep_alive(self, client: DaemonClient, seconds: int) -> None:
        """Ask the master to restart us unless it hears from us again within `seconds`."""
        with client.open(self.address, Code.KEEP_ALIVE, self.session) as channel:
            channel.send(os.getpid(), seconds, 0.0)
