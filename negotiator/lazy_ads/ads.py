"""Ads that gain their attributes name by name.

Once a name has been loaded, each ad has under it just what a full reading gives. An expression can
read no name that it does not mention, so those are loaded in their turn. Where one hides what it
reads, everything is.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import setitem
from sys import intern

import numpy as np
from numpy.typing import NDArray

from negotiator.expr.attribute import LONGEST_FREE_STRING, Attribute, Attributes
from negotiator.expr.lexer import simple_literal
from negotiator.expr.nodes import Node
from negotiator.lazy_ads.lines import LineIndex, Positions, hash_of
from negotiator.model.references import SCOPES, closure, expressions_in


class LazyAds:
    """The ads in a text, each with only the attributes that have been loaded so far."""

    def __init__(
        self,
        lines: LineIndex,
        limits: Positions,
        errors: str,
        shared: dict[bytes, Attribute] | None = None,
    ) -> None:
        """`limits` says where in the text each ad ends. `errors` is as in `bytes.decode`.

        `shared` has the attribute of each line that other texts had, and gains those of this one.
        """
        self._lines, self._errors, self._shared = lines, errors, shared
        #: By hash, whether some line has it.
        self.hashes = lines.has
        bounds = lines.starts.searchsorted(limits.astype(lines.starts.dtype))
        #: How many lines precede the end of each ad.
        self._bounds = bounds[np.diff(bounds, prepend=0) > 0]
        #: What has been read of each ad. These very dicts grow.
        self.rows: list[Attributes] = [{} for _ in range(len(self._bounds))]
        self._rows = _objects(self.rows)
        self._unread = lines.has.copy()
        self._distinct: defaultdict[str, list[Attribute]] = defaultdict(list)
        #: The lower-case names that have been asked for, and whether all have.
        self.loaded: set[str] = set()
        self.is_whole = False

    def line_counts(self) -> list[int]:
        """Return how many lines each ad has, loaded or not."""
        counts: list[int] = np.diff(self._bounds, prepend=0).tolist()
        return counts

    def may_repeat(self, name: str) -> bool:
        """Return whether some ad may have two lines of this name."""
        numbers = np.concatenate([self._bounds[:0], *self._lines.with_hashes([hash_of(name)])])
        ads = self._bounds.searchsorted(numbers, "right")
        return bool((ads[1:] == ads[:-1]).any())

    def distinct(self, names: set[str]) -> dict[str, list[Attribute]]:
        """Load these lower-case names, and return the attributes that occur under each."""
        self.load(names)
        return {name: self._distinct.get(name, []) for name in names}

    def load(self, names: Iterable[str], expressions: Sequence[Node | None] = ()) -> None:
        """Load these lower-case names, and all that they and the expressions refer to."""
        new = {*SCOPES, *names} - self.loaded
        if new or expressions:
            opaque = closure(new, self._load_new, expressions).opaque
            if opaque or any(map(self._distinct.get, SCOPES)):
                self.load_all()

    def load_all(self) -> None:
        """Load every attribute of every ad."""
        self.is_whole = True
        self._read(set(self._unread.nonzero()[0].tolist()))

    def _load_new(self, names: Sequence[str]) -> set[Node]:
        """Load those of the names that are not loaded yet, and return their expressions."""
        new = set(names) - self.loaded
        self.loaded |= new
        self._read(set(map(hash_of, new)))
        return expressions_in(chain.from_iterable(self._distinct.get(name, ()) for name in new))

    def _read(self, hashes: set[int]) -> None:
        """Put into the ads every line that has one of these hashes, unless it is there already."""
        unread = [name_hash for name_hash in hashes if self._unread[name_hash]]
        self._unread[unread] = False
        for numbers in self._lines.with_hashes(unread):
            texts, which = self._lines.distinct(numbers)
            keys, attributes = self._attributes(texts)
            rows = self._rows[self._bounds.searchsorted(numbers, "right")].tolist()
            columns = [_objects(each)[which].tolist() for each in (keys, attributes)]
            deque(map(setitem, rows, *columns), 0)

    def _attributes(self, lines: list[bytes]) -> tuple[list[str], list[Attribute]]:
        keys, attributes, written, shared = [], [], "", self._shared
        for line in lines:
            attribute = shared.get(line) if shared else None
            if attribute is None:
                lead, _, text = line.decode("utf-8", self._errors).partition(" = ")
                attribute = Attribute(written if lead == written else lead, text := text.strip())
                if len(text) <= LONGEST_FREE_STRING:
                    attribute.constant = simple_literal(text)
                if shared is not None:
                    shared[line] = attribute
            if attribute.name != written:
                written, key = attribute.name, intern(attribute.name.lower())
                alike = self._distinct[key]
            keys.append(key)
            attributes.append(attribute)
            alike.append(attribute)
        return keys, attributes


def _objects(items: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(items, object, len(items))
