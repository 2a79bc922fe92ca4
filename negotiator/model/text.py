"""Words and numbers for people to read."""

import re
import time
from collections.abc import Sequence

from negotiator.model.figures import shown

#: For a class of a regular expression: what a terminal, a pager or `splitlines` would obey. These
#: are C0, DEL and C1, the bytes of C1 where text is not UTF-8, the separators of lines and
#: paragraphs, and the marks that turn the direction of writing.
CONTROLS = r"\x00-\x1f\x7f-\x9f\udc80-\udc9f\u2028-\u202e\u2066-\u2069"
_CONTROL = re.compile(f"[{CONTROLS}]")
_PLAIN_ASCII = bytes(range(0x20, 0x7F))


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that a name cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text
    )


def has_controls(text: str, but: str = "") -> bool:
    """Say whether the text has a control character that is not in `but`."""
    # Whole listings come through here, and this discards their ASCII several times as fast.
    rest = text.encode(errors="surrogatepass").translate(None, _PLAIN_ASCII + but.encode())
    return bool(rest and _CONTROL.search(rest.decode(errors="surrogatepass")))


def without_controls(text: str, but: str = "") -> str:
    """Spell out control characters alone. Programs get the rest as it is, even if not UTF-8."""
    if not has_controls(text, but):
        return text
    return _CONTROL.sub(lambda found: printable(found[0], keep=but), text)


def counted(count: float, noun: str) -> str:
    """Return `1 job` or `2,000 jobs`."""
    return f"{shown(count)} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int) -> str:
    """List the first few names, and count the rest."""
    first = ", ".join(names[:most])
    return first if len(names) <= most else f"{first} and {len(names) - most:,} more"


def duration(seconds: float) -> str:
    """Return HTCondor's `days+hours:minutes:seconds`."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    return f"{days}+{hour:02}:{minute:02}:{second:02}"


def readable_duration(seconds: float) -> str:
    """Return a duration in its two largest units, as `27 h 50 min`. Days begin at 100 hours."""
    minutes, second = divmod(max(0, round(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24) if hours >= 100 else (0, hours)
    parts = [(days, "d"), (hour, "h"), (minute, "min"), (second, "s")]
    largest = next((place for place, (count, _) in enumerate(parts) if count), 0)
    words = [f"{count:,} {unit}" for count, unit in parts[largest : largest + 2] if count]
    return " ".join(words) or "0 s"


def moment(epoch: float | None, layout: str = "%m/%d %H:%M") -> str:
    """Return a local time, or nothing for one that never was."""
    try:
        return time.strftime(layout, time.localtime(epoch)) if epoch else ""
    except (OverflowError, OSError, ValueError):
        return "?"


def spreadsheet_text(text: str) -> str:
    """Return a CSV cell that a spreadsheet shows, rather than runs as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
