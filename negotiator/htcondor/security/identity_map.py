"""CERTIFICATE_MAPFILE: the user that a certificate's subject, or a Unix account, stands for."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from negotiator.config.knobs import Knobs
from negotiator.config.map_file import read_map_file
from negotiator.errors import NegotiatorError
from negotiator.expr.errors import Abort
from negotiator.expr.name_map import Key, NameMap
from negotiator.htcondor.security.methods import Identity
from negotiator.htcondor.wire.errors import WireError

_KNOB = "CERTIFICATE_MAPFILE"


@dataclass(frozen=True, slots=True)
class IdentityMap:
    """Turns the names that SSL, FS and ANONYMOUS prove into the users of the access lists."""

    names: NameMap
    uid_domain: str

    @classmethod
    def read(cls, knobs: Knobs) -> Self:
        """Read the map file. As in HTCondor, one that cannot be read maps nobody."""
        names = NameMap(())
        if path := knobs.text(_KNOB):
            key = Key.LITERAL if knobs.flag(f"{_KNOB}_ASSUME_HASH_KEYS", False) else Key.REGEX
            try:
                names = read_map_file(Path(path), knobs, key)
            except NegotiatorError as error:
                knobs.warn(_KNOB, f"{error}; nobody is mapped")
        return cls(names, knobs.text("UID_DOMAIN") or "")

    def user_of(self, identity: Identity) -> str | None:
        """Return the `user@domain` that the map has for an identity, if it has one."""
        if identity.method is None or identity.principal is None:
            return None
        try:
            user = self.names.lookup(str(identity.method.name), identity.principal)
        except Abort:
            raise WireError(f"{_KNOB} takes too long over the peer's name") from None
        return f"{user}@{self.uid_domain}" if user and "@" not in user else user

    def mapped(self, identity: Identity) -> Identity:
        """Return the identity with the user that the map has for it, or else as it is."""
        return replace(identity, user=self.user_of(identity) or identity.user)
