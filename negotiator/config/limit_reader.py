"""Reading the `limits` of `pool.yaml`: whom each one covers, and what it caps."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from negotiator.config.declarations import Declarations, Step
from negotiator.config.host_ranges import expand_hosts
from negotiator.errors import NegotiatorError, nearest
from negotiator.policy.policy import Policy
from negotiator.policy.site import Consumers, Limit

#: The names in all limits, or in all user groups, once groups and ranges are expanded.
MAX_NAMES = 2_000_000

#: Each kind of consumer, and the key that gives every one of them a counter of its own.
CONSUMERS = {
    "users": "per_user",
    "queues": "per_queue",
    "projects": "per_project",
    "hosts": "per_host",
}
_CONSUMER_KEYS = (*CONSUMERS, *CONSUMERS.values())
_EVERYONE = "all"
#: The search for misspelt groups stops here, so that long lists of users stay quick.
_MOST_COMPARISONS = 50_000


class LimitReader:
    """Turns the declared limits into `Limit`s, checking the names in them against the pool."""

    def __init__(
        self,
        declarations: Declarations,
        policy: Policy,
        hosts: Sequence[str] | None,
        warnings: list[str],
    ) -> None:
        """`hosts` is None when the pool's hosts are not known, and any name is then accepted."""
        self._declarations = declarations
        self._policy = policy
        self._hosts = None if hosts is None else {name.lower(): name for name in hosts}
        self._queues = dict.fromkeys(queue.name for queue in policy.queues)
        self._warnings = warnings
        self._names = self._comparisons = 0

    def limits(self) -> tuple[Limit, ...]:
        """Return the limits in the order of the file, with groups and host ranges expanded."""
        return tuple(
            Limit(
                name,
                self._caps(name, entry),
                **{kind: self._consumers(name, entry, kind) for kind in CONSUMERS},
                kind="limit",
            )
            for name, entry in self._declarations.sections.get("limits", {}).items()
        )

    def _caps(self, name: str, entry: Mapping[str, Any]) -> dict[str, float]:
        resource_names = self._policy.resource_names
        declared = [
            resource.lower() for resource in (*resource_names.shared, *resource_names.consumables)
        ]
        known = ["slots", "jobs", "memory", "gpus", *declared]
        caps = {}
        for key, amount in entry.items():
            if key in _CONSUMER_KEYS:
                continue
            resource = "memory" if key == "mem" else key.lower()
            path = ("limits", name, key)
            if resource not in known:
                cause = f"{key} is neither a key of a limit nor a declared resource"
                raise self._declarations.unknown(path, cause, key, [*known, *_CONSUMER_KEYS])
            if resource in caps:
                raise self._declarations.error(path, f"{resource} is capped twice")
            caps[resource] = amount
        if not caps:
            cause = "it caps nothing; give slots, jobs, memory or a declared resource"
            raise self._declarations.error(("limits", name), cause)
        return caps

    def _consumers(self, name: str, entry: Mapping[str, Any], kind: str) -> Consumers:
        keys = [key for key in (kind, CONSUMERS[kind]) if key in entry]
        if not keys:
            return Consumers()
        path = ("limits", name, keys[-1])
        if len(keys) > 1:
            raise self._declarations.error(path, f"a limit has {' or '.join(keys)}, not both")
        words: list[str] = entry[keys[0]]
        included: set[str] = set()
        excluded: set[str] = set()
        for index, word in enumerate(words):
            if word != _EVERYONE:
                names = self._resolve(kind, word.removeprefix("~"), (*path, index))
                (excluded if word.startswith("~") else included).update(names)
                self._names += len(names)
                if self._names > MAX_NAMES:
                    cause = f"the limits together pass the limit of {MAX_NAMES:,} names"
                    raise self._declarations.error(path, cause)
        # A list of exclusions alone would cover nobody, which cannot be what was meant.
        everyone = _EVERYONE in words or all(word.startswith("~") for word in words)
        return Consumers(
            None if everyone else frozenset(included),
            frozenset(excluded),
            each=keys[0] != kind,
            written=tuple(words),
        )

    def _resolve(self, kind: str, word: str, path: Sequence[Step]) -> Collection[str]:
        if word in ("", _EVERYONE):
            raise self._declarations.error(path, "~ needs a name after it, other than all")
        if word.lower() == _EVERYONE:
            raise self._declarations.error(path, f"for everyone, write {_EVERYONE} in lower case")
        if kind == "users":
            return self._users(word, path)
        if kind == "hosts":
            return self._hosts_named(word, path)
        if kind == "queues" and word not in self._queues:
            raise self._declarations.unknown(path, f"there is no queue {word}", word, self._queues)
        return [word]

    def _users(self, word: str, path: Sequence[Step]) -> Collection[str]:
        """Return the members of the user group of this name, or else the name as one user.

        Any name may be a user's, so a misspelt group gets only a warning.
        """
        groups = self._policy.user_groups
        if word in groups:
            return groups[word]
        self._comparisons += len(groups)
        if self._comparisons > _MOST_COMPARISONS or any(word in users for users in groups.values()):
            return [word]
        if meant := nearest(word, groups):
            cause = f"{word} is not a user group, and is taken as a user (did you mean {meant}?)"
            self._warnings.append(str(self._declarations.error(path, cause)))
        return [word]

    def _hosts_named(self, word: str, path: Sequence[Step]) -> Collection[str]:
        """Return the hosts that a word stands for: a host, a range, or all that have a feature."""
        is_host = self._hosts is not None and word.lower() in self._hosts
        if not is_host and word in self._policy.resource_names.features:
            return [host.name for host in self._policy.hosts if word in host.features]
        try:
            names = expand_hosts(word)
        except NegotiatorError as error:
            raise self._declarations.error(path, error.cause) from None
        if self._hosts is None:
            return names
        for name in names:
            if name.lower() not in self._hosts:
                known = [*self._hosts.values(), *self._policy.resource_names.features]
                raise self._declarations.unknown(path, f"there is no host {name}", name, known)
        return [self._hosts[name.lower()] for name in names]
