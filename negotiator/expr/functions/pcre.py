"""Running HTCondor's regular expressions, which are PCRE's on bytes, with the `regex` library."""

import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from negotiator.expr.errors import Abort, TooCostly
from negotiator.expr.limits import MAX_PATTERN_SIZE, MAX_REGEX_SECONDS, STEPS_PER_SECOND
from negotiator.expr.runtime import STEPS_TO_PARSE_A_CHARACTER, EvaluationRun
from negotiator.expr.values import from_bytes, to_bytes

if TYPE_CHECKING:
    import regex

_T = TypeVar("_T")

_MAX_REPEAT = 65535
_MAX_GROUP_DEPTH = 250
_CACHED_PATTERNS = 512
#: The part of the limit that a pattern gets once it has passed it. It may be tried many times.
_RETRY_SHARE = 0.01

_ESCAPE = (
    rb"\\Q.*?(?:\\E|\Z)|\\[xogkpP]\{[^}]{0,40}+\}|\\x[\da-fA-F]{0,2}"
    rb"|\\g-?\d++|\\k<\w++>|\\c?."
)
_SET = rb"\[\^?+\]?+(?>\[:\^?\w++:\]|%b|[^\]\\])*+\]" % _ESCAPE
_PIECE = rb"(?s)%b|%b|\{(\d{1,9})(?:,(\d{0,9}))?\}|\(\?#[^)]*+\)|." % (_ESCAPE, _SET)

_ASSERTIONS = frozenset(rb"^ $ \A \b \B \G \K \z \Z".split())

_IN_SETS = {rb"\E": b"", rb"\e": rb"\x1b", rb"\h": rb"\t \xa0", rb"\v": rb"\n-\r\x85"}
_OUTSIDE_SETS = {
    **{escape: b"[%b]" % members for escape, members in _IN_SETS.items()},
    rb"\E": b"",
    rb"\H": rb"[^\t \xa0]",
    rb"\V": rb"[^\n-\r\x85]",
    rb"\N": rb"[^\n]",
    rb"\z": rb"\Z",
    rb"\Z": rb"(?=\n?\Z)",
    b"{": rb"\{",  # Not a repeat, so plain text. To `regex` it could start a fuzzy match.
}


class BadPattern(Exception):
    """A pattern that PCRE would refuse."""


class CompiledPattern(NamedTuple):
    """A regular expression that is ready to run."""

    text: str
    code: "regex.Pattern[bytes]"

    @classmethod
    def of(cls, pattern: str, flags: str) -> "CompiledPattern":
        """Compile one of the site's own, which nobody is charged for. `U` makes repeats lazy."""
        text = _ungreedy(pattern) if "U" in flags else pattern
        if (code := _compile(text, flags.replace("U", ""))) is None:
            raise BadPattern
        return cls(pattern, code)


class Pattern:
    """A regular expression whose work counts against an evaluation's time limit."""

    def __init__(self, pattern: str | CompiledPattern, options: str, run: EvaluationRun) -> None:
        self._run = run
        self._text, self._compiled = (
            _paid_for(pattern, options, run) if isinstance(pattern, str) else pattern
        )
        self._limit = MAX_REGEX_SECONDS * (_RETRY_SHARE if self._text in run.slow_patterns else 1)

    def search(self, subject: bytes) -> "regex.Match[bytes] | None":
        """Return the first match in `subject`, or None."""
        return self._timed(self._compiled.search, subject)

    def search_all(self, subject: bytes) -> "list[regex.Match[bytes]]":
        """Return all the matches in `subject` that do not overlap, charging steps for each."""

        def every_match(subject: bytes, timeout: float) -> "list[regex.Match[bytes]]":
            matches = []
            for found in self._compiled.finditer(subject, timeout=timeout):
                self._run.spend(2)
                matches.append(found)
            return matches

        return self._timed(every_match, subject)

    def _timed(self, search: Callable[..., _T], subject: bytes) -> _T:
        """Run a search within the time that it is allowed, and charge for what it took.

        `regex` counts other threads' time too, so after a short timeout we may try again.
        """
        allowed = self._run.allowance / STEPS_PER_SECOND
        while True:
            started = time.thread_time()
            try:
                found = search(subject, timeout=min(allowed, self._limit))
            except (TimeoutError, MemoryError):
                self._charge(started, allowed, is_over=allowed >= self._limit)
            else:
                self._charge(started, allowed, is_over=False)
                return found

    def _charge(self, started: float, allowed: float, is_over: bool) -> None:
        run = self._run
        run.regex_seconds += time.thread_time() - started
        if is_over or run.regex_seconds > MAX_REGEX_SECONDS:
            run.slow_patterns.add(self._text)
            limit = f"{MAX_REGEX_SECONDS:g} s"
            raise Abort(f"regular expressions take longer than the limit of {limit}")
        if run.regex_seconds > allowed:
            raise TooCostly("regular expressions take more time than they are allowed")
        run.spend(1)


def _paid_for(pattern: str, options: str, run: EvaluationRun) -> CompiledPattern:
    key = pattern, "".join([flag for flag in "imsx" if flag in options])
    if key not in run.patterns:
        _pay(run, STEPS_TO_PARSE_A_CHARACTER * min(len(pattern), MAX_PATTERN_SIZE))
        _pay(run, _translated(pattern)[1] // 2)
        if len(run.patterns) >= _CACHED_PATTERNS:
            run.patterns.clear()
        run.patterns[key] = _compile(*key)
    if (compiled := run.patterns[key]) is None:
        raise BadPattern
    return CompiledPattern(pattern, compiled)


def _ungreedy(pattern: str) -> str:
    """Make each greedy repeat lazy, and each lazy one greedy."""

    def swapped(found: re.Match[bytes]) -> bytes:
        if not found["repeat"] or found["mode"] == b"+":
            return found[0]
        return found["repeat"] + (b"" if found["mode"] else b"?")

    pieces = rb"(?s)%b|%b|\([?*]|(?P<repeat>[*+?]|\{\d++(?:,\d*+)?\})(?P<mode>[?+]?)" % (
        _ESCAPE,
        _SET,
    )
    return from_bytes(re.sub(pieces, swapped, to_bytes(pattern)))


def _pay(run: EvaluationRun, steps: int) -> None:
    if steps <= run.pattern_credit:
        run.pattern_credit -= steps
    else:
        run.spend(steps)


@lru_cache(_CACHED_PATTERNS)
def _compile(pattern: str, flags: str) -> "regex.Pattern[bytes] | None":
    import regex

    if (text := _translated(pattern)[0]) is None:
        return None
    try:
        bits = sum(getattr(regex, flag.upper()) for flag in flags)
        return regex.compile(text, bits | regex.V0, cache_pattern=False)
    except (regex.error, ValueError, LookupError, OverflowError):
        return None


@lru_cache(_CACHED_PATTERNS)
def _translated(pattern: str) -> tuple[bytes | None, int]:
    """Return the pattern as `regex` spells it, or None for a bad one, and its size written out."""
    try:
        return _translate(to_bytes(pattern))
    except (ValueError, LookupError, OverflowError):
        return None, 0


def _translate(pattern: bytes) -> tuple[bytes, int]:
    """Respell what the two dialects write differently. Raises ValueError for a bad pattern."""
    pieces = []
    # `regex` writes counted repeats out, so we add up what each open group would come to.
    sizes, last, previous = [0], 0, b""
    for found in re.finditer(_PIECE, pattern):
        piece = found[0]
        if found[1]:
            if max(int(found[1]), int(found[2] or 0)) > _MAX_REPEAT:
                raise ValueError
            last *= max(int(found[1]) - 1, 0)
        elif piece == b"(":
            sizes.append(0)
            last = 1
        else:
            last = sizes.pop() if piece == b")" and len(sizes) > 1 else len(piece)
        sizes[-1] += last
        if sizes[-1] > MAX_PATTERN_SIZE:
            raise Abort(f"a regular expression is larger than the limit of {MAX_PATTERN_SIZE:,}")
        if len(sizes) > _MAX_GROUP_DEPTH or piece == b"[":
            raise ValueError
        if previous in _ASSERTIONS and (found[1] or piece in b"*+?"):
            raise ValueError
        pieces.append(_respell(piece))
        previous = piece
    return b"".join(pieces), sum(sizes)


def _respell(piece: bytes) -> bytes:
    if piece.startswith(b"["):
        if re.fullmatch(rb"\[:\w+:\]", piece):
            raise ValueError
        return re.sub(b"(?s)" + _ESCAPE, lambda found: _escape(found[0], _IN_SETS), piece)
    return _escape(piece, _OUTSIDE_SETS)


def _escape(piece: bytes, table: dict[bytes, bytes]) -> bytes:
    if piece in table:
        return table[piece]
    argument = piece[2:].strip(b"{}<>")
    match piece[:2]:
        case rb"\Q":
            return re.escape(piece[2:].removesuffix(rb"\E"))
        case rb"\x":
            return _byte(int(argument or b"0", 16))
        case rb"\o":
            return _byte(int(argument, 8))
        case rb"\c":
            return _byte(piece[2:].upper()[0] ^ 64)
        case rb"\g" | rb"\k":
            return rb"\g<%b>" % argument
        case rb"\m" | rb"\M" | rb"\L" | rb"\u" | rb"\U":
            raise ValueError
    return piece


def _byte(code: int) -> bytes:
    return rb"\x" + bytes([code]).hex().encode()
