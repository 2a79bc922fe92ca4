"""What editors, filters and full disks do to a file of ads."""

INSERTS = [
    "\n",
    "\n\n",
    "\n}",
    "\r",
    " ",
    '"',
    "\\",
    ",",
    "]",
    "[",
    "\0",
    "\ufeff",
    "#",
    "/*",
    "9" * 19,
]


def damaged(text, draw):
    """Return the text as it is about half of the time, and else with one random change."""
    at, lines = draw.randrange(len(text)), text.splitlines(keepends=True)
    line = draw.randrange(len(lines))
    before, own, after = "".join(lines[:line]), lines[line], "".join(lines[line + 1 :])
    changes = [
        text[:at],
        text[: -draw.randint(1, 3)],
        text[:at] + text[at + 1 :],
        text[:at] + draw.choice(INSERTS) + text[at:],
        before + own[:-2] + draw.choice(INSERTS) + own[-2:] + after,
        before + after,
        before + own + draw.choice([str, str.upper])(draw.choice(lines)) + after,
        text.replace("\n", "\r\n"),
        text.replace("\\/", "/", draw.choice([2, -1])),
        "\ufeff" + text,
    ]
    return draw.choice([text, draw.choice(changes)])
