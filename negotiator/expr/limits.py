"""What one expression, ad or evaluation may cost. Each limit is far above what real pools bring."""

import sys

MAX_EXPRESSION_LENGTH = 2 * 2**20
"""Characters in the text of one expression."""

MAX_TOKENS = 200_000
"""Names, literals and operators in one expression."""

MAX_NESTING = 1000
"""Levels of brackets and operators in an expression. A chain of `&&` or `||` is one level."""

MAX_EVALUATION_DEPTH = 2000
"""Levels of nesting, summed over the attributes that are being evaluated at one moment."""

MAX_STEPS = 500_000
"""Operators, list items and runs of `CHARACTERS_PER_STEP` that one evaluation may visit."""

CHARACTERS_PER_STEP = 64

MAX_STRING_LENGTH = 4 * 2**20
"""Characters in a string that a function builds."""

MAX_LIST_LENGTH = 200_000
"""Items in a list that a function builds."""

MAX_REGEX_SECONDS = 1.0
"""Time that one evaluation may spend in regular expressions."""

STEPS_PER_SECOND = 1_000_000
"""What time in regular expressions counts as, where all work is added up."""

ORDINARY_STEPS = 2000
"""Work that no ordinary evaluation passes. An attribute that is read by itself gets no more."""

ORDINARY_PATTERN_STEPS = 50_000
"""What such an attribute gets besides to compile its patterns, which is seldom really done."""

STEPS_PER_RUN = 20_000
"""Work that a job's expressions may take together when it starts, and again when it exits."""

MAX_PATTERN_SIZE = 100_000
"""Characters in a regular expression, with each counted repeat written out."""

MAX_AD_LENGTH = 16 * 2**20
"""Characters in one line of the long form, or in one ad of another form."""

SHALLOW = 50
"""Nesting that fits Python's default stack with room to spare."""

_FRAMES_PER_LEVEL = 8


def reserve_stack() -> None:
    """Let Python recurse as deeply as the limits above allow. Only unusual input needs this."""
    frames = _FRAMES_PER_LEVEL * (MAX_NESTING + MAX_EVALUATION_DEPTH)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), frames))
