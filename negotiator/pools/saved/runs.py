"""Runs of saved jobs that share most of their text, and questions that are put once to a run."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.nodes import Node
from negotiator.expr.parser import parse
from negotiator.expr.values import is_true
from negotiator.model import attributes as attr
from negotiator.model.ads import number
from negotiator.model.references import closure_in, hides_scopes
from negotiator.pools.saved.templates import REMEMBERED_TEMPLATES, Template

_Answer = TypeVar("_Answer")


class Run(NamedTuple):
    """Jobs that follow one another in a file, and differ only in the holes of a template."""

    template: Template
    procs: Sequence[int]
    #: For each job, the lines that fill the holes.
    values: Sequence[bytes]

    @classmethod
    def of(cls, template: Template) -> Self:
        """Return a run of just the job that the template was made from."""
        return cls(template, [int(number(template.ad, attr.PROC_ID))], [template.values])

    def ads(self) -> Iterator[ClassAd]:
        """Yield the whole ad of each job."""
        return map(self.template.filled, self.values)

    def part(self, start: int, end: int | None = None) -> "Run":
        """Return a slice of the run."""
        return Run(self.template, self.procs[start:end], self.values[start:end])


def judged(
    runs: Iterable[Run],
    judge: Callable[[ClassAd], tuple[_Answer, Collection[str]]],
    amend: Callable[[_Answer, Template, bytes], _Answer | None] = lambda *_: None,
) -> Iterator[tuple[_Answer, Run]]:
    """Yield all the jobs in their order, in runs that get the same answer from `judge`.

    With its answer, `judge` gives the lower-case names on which that rests. It is not asked about
    a job that has the same text under those names as the last of that template. Nor is it if
    `amend` can make that job's answer into this one's, which must rest on the same names.
    """
    last: dict[Template, tuple[_Answer, list[int], list[bytes]]] = {}

    def ask(template: Template, values: bytes) -> tuple[_Answer, list[int], list[bytes]]:
        answer, names = judge(template.filled(values))
        holes = [place for place, name in enumerate(template.holes) if name in names]
        if len(last) >= REMEMBERED_TEMPLATES:
            last.clear()
        known = last[template] = answer, holes, _texts_in(holes, values)
        return known

    for run in runs:
        answer, holes, texts = last.get(run.template) or ask(run.template, run.values[0])
        start = 0
        for position, values in enumerate(run.values):
            if not holes:
                break
            if (own := _texts_in(holes, values)) != texts:
                if position:
                    yield answer, run.part(start, position)
                if (amended := amend(answer, run.template, values)) is None:
                    answer, holes, texts = ask(run.template, values)
                else:
                    answer, holes, texts = last[run.template] = amended, holes, own
                start = position
        yield answer, run.part(start) if start else run


def _texts_in(holes: list[int], values: bytes) -> list[bytes]:
    return list(map(values.split(b"\n").__getitem__, holes))


def selected(runs: Iterable[Run], constraint: str | None, now: float) -> Iterable[Run]:
    """Return the jobs for which the constraint is true; all of them if there is none."""
    if constraint is None:
        return runs
    node, evaluator = parse(constraint), Evaluator(now)

    def meets(ad: ClassAd) -> tuple[bool, Collection[str]]:
        return is_true(evaluator.evaluate(node, ad)), _read_in(ad, (), node)

    return (run for is_met, run in judged(runs, meets) if is_met)


def alike_in(runs: Iterable[Run], names: Iterable[str]) -> Iterator[tuple[ClassAd, Sequence[int]]]:
    """Yield the `ProcId`s of jobs that have the same values for these names, with one such ad."""
    keys = [name.lower() for name in names]
    return ((ad, run.procs) for ad, run in judged(runs, lambda ad: (ad, _read_in(ad, keys))))


def _read_in(ad: ClassAd, names: Iterable[str], node: Node | None = None) -> Collection[str]:
    """Return the names in `ad` on which the values of `names` and of `node` can rest."""
    read = closure_in(ad, names, [node])
    return (
        ad.attributes if read.opaque or read.random or hides_scopes(ad.attributes) else read.names
    )
