"""How the ClassAd language refuses input."""

from negotiator.errors import NegotiatorError


class ClassAdException(NegotiatorError):
    """Text that is not a valid expression or ad."""


class ExpressionSyntaxError(ClassAdException):
    """A malformed expression. A reader that knows the file can place `offset` in it."""

    def __init__(self, problem: str, text: str, offset: int) -> None:
        line = text.count("\n", 0, offset) + 1
        column = offset - text.rfind("\n", 0, offset)
        place = f"line {line}, column {column}" if line > 1 else f"column {column}"
        super().__init__(f"{problem} at {place}")
        self.problem = problem
        self.offset = offset
        self.line = line
        self.column = column


class Abort(Exception):
    """Ends a whole evaluation, whose value is then `error`. Its text says why."""


class TooCostly(Abort):
    """Ends an evaluation that is within the language's limits, but past its caller's."""
