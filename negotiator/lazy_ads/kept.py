"""What has been loaded in ads that are kept while more arrive, so that all have the same names."""

from collections.abc import Iterable, Set

import numpy as np

from negotiator.expr.attribute import Attribute, Attributes
from negotiator.lazy_ads.ads import LazyAds
from negotiator.lazy_ads.lines import hash_of


class KeptNames:
    """The names that are loaded in all the kept ads. They only grow."""

    def __init__(self) -> None:
        self.is_whole = False
        """Whether every name is loaded."""
        self._names: set[str] = set()
        #: By hash, whether some line of a kept ad may have it.
        self._has = np.zeros(2**16, np.bool_)

    def load_in(self, ads: LazyAds) -> None:
        """Load the names in ads that have just arrived."""
        ads.load(self._names)
        if self.is_whole:
            ads.load_all()

    def add(self, names: Set[str], everything: bool) -> bool:
        """Add lower-case names, or all. Return whether the kept ads must be read again for them."""
        if self.is_whole:
            return False
        new, self.is_whole = names - self._names, everything
        self._names |= new
        return everything or any(self._has[hash_of(name)] for name in new)

    def keep(self, ads: LazyAds) -> bool:
        """Note that these ads are kept too. Return whether the earlier ones must be read again."""
        is_short = self.add(ads.loaded, ads.is_whole)
        self._has |= ads.hashes
        return is_short


class SharedAttributes(dict[bytes, Attribute]):
    """The attribute of each line that was read, so that ads that come again have the same."""

    def __init__(self) -> None:
        self._in_use = 0

    def prune(self, rows: Iterable[Attributes]) -> None:
        """Forget those that none of the rows has, if their number has grown by half."""
        if not self._in_use:
            self._in_use = len(self)
        elif len(self) > 1.5 * self._in_use:
            held: set[int] = set()
            for row in rows:
                held.update(map(id, row.values()))
            in_use = {line: each for line, each in self.items() if id(each) in held}
            self.clear()
            self.update(in_use)
            self._in_use = len(self)
