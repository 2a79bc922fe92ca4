"""A bad request is refused whole, with a caret under the fault."""

import os
import random
import subprocess
import sys

import pytest

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, ExprTree
from negotiator.expr.parser import parse
from negotiator.model.layouts import layouts_of
from tests.resreq.support import job


def refusal(*strings, **options):
    """Return the cause, and the text from the caret on."""
    with pytest.raises(NegotiatorError) as caught:
        job(*strings, **options)
    cause, *shown = str(caught.value).split("\n")
    return cause, shown[0][shown[1].index("^") :] if shown else None


@pytest.mark.parametrize(
    "setting", ["{}", "span[hosts=1] {}", "{} order[mem]", "1*{{}} + 2*{{{}}}", "{{}} || {{{}}}"]
)
@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ("rusage[mem=100000000a0]", "100000000a0]"),
        ("select[type==]", "]"),
        ("select[mem>]", "]"),
        ("select[type==any && ]", "]"),
        ("select[gpu>1]", "gpu>1]"),
    ],
)
def test_a_bad_clause_fails_the_request_wherever_it_stands(bad, fault, setting):
    assert refusal(setting.format(bad))[1].startswith(fault)
    assert refusal("select[mem>1]", bad)[1] == fault


@pytest.mark.parametrize(
    ("text", "words", "fault"),
    [
        ("cu[type=rack]", "cu[] is not supported", "cu["),
        ("affinity[core(1)]", "affinity[] is not supported", "aff"),
        ("rusge[mem=1]", "did you mean rusage", "rusge"),
        ("rusage[mem=1:duration=5]", "duration is not supported", "duration"),
        ("{} || {}@5", "@ is not supported", "@"),
        ("span[ptile='!']", "not supported", "'!'"),
        ("span[stripe]", "span[stripe] is not supported", "stripe"),
        ("span[hosts=2]", "only be 1", "2]"),
        ("order[pg]", "does not measure", "pg"),
        ("select[mem>1] junk", "unexpected `junk`", "junk"),
        ("select[mem>1", "ends too soon", ""),
        ("select[mem>1] select[mem>2]", "two select", "select[mem>2"),
        ("select[Bigmem]", "did you mean bigmem", "Bigmem"),
        ("select[hname==node-12]", "quote", "-12"),
        ("select[hname==h2]", "not a host", "h2"),
        ("select[hname=='h1]", "never closed", "'h1"),
        ("select[model=='x\" || true || \"']", "double quote", "'x"),
        ("select[ncpus>4GB]", "not a number", "4GB"),
        ("select[model>3]", "is a string", ">3"),
        ("rusage[mem=0,25]", "`25`", "25"),
        ("rusage[mem=-1]", "not a size", "-1"),
        ("rusage[rack=1]", "not consumable", "rack"),
        ("rusage[mem=1:mem=2]", "twice", "mem=2"),
        ("rusage[mem=1/core]", "/core", "core"),
        ("rusage[fpga=0.5]", "whole numbers", "fpga"),
        ("rusage[mem=1, v1=1 || v2=1]", "ambiguous", ","),
        ("same[mem]", "changes as jobs run", "mem"),
        ("{} + 2*{}", "only the last term", "{}"),
        ("0*{} + 2*{}", "whole number", "0*"),
        ("2*{} span[hosts=1]", "only same[]", "span"),
    ],
)
def test_what_lsf_strings_cannot_say_is_refused_by_name(text, words, fault):
    cause, shown = refusal(text)
    assert words in cause
    assert shown.startswith(fault)


@pytest.mark.parametrize(
    ("text", "words", "fault"),
    [
        ("nodes=2:quadcore", "not a resource", "quadcore"),
        ("nodes=2:ppn=0", "whole number", "0"),
        ("nodes=2+", "ends too soon", ""),
        ("nodes=h9", "not a host", "h9"),
        ("nodes=2,select=1", "cannot be mixed", "select"),
        ("nodes=1:ppn=1:ppn=2", "twice", "ppn=2"),
        ("select=2:ncpus=4,mem=1gb", "inside each chunk", "mem"),
        ("select=2:bigmem", "needs a value", "bigmem"),
        ("select=1:ncpus=4:mpiprocs=x", "whole number", "x"),
        ("select=2,place=scater", "did you mean scatter", "scater"),
        ("select=2,place=pack:scatter", "one arrangement", "scatter"),
        ("waltime=10", "did you mean walltime", "waltime"),
        ("walltime=1:2:3:4:5", "hours", "1:2"),
        ("nice=10", "not supported", "nice"),
    ],
)
def test_what_pbs_lists_cannot_say_is_refused_by_name(text, words, fault):
    cause, shown = refusal(pbs=text)
    assert words in cause
    assert shown.startswith(fault)


@pytest.mark.parametrize(
    ("strings", "options", "words"),
    [
        (["1*{} + 2*{}"], {"n": 4}, "add up to 3 slots, but -n is 4"),
        (["1*{} + 2*{}", "select[mem>1]"], {}, "another -R"),
        (["span[hosts=1]", "span[ptile=1]"], {}, "only once"),
        (["span[block=2]"], {"n": 3}, "blocks of 2"),
        (["rusage[mem=201]"], {"queue": "tiled"}, "200 MB that queue tiled allows"),
        (["rusage[mem=1]"], {"RequestMemory": 5}, "also asked for as RequestMemory"),
        ([], {"queue": "bnech"}, "did you mean bench"),
        ([], {"n": 2, "pbs": "nodes=2"}, "-n, -R"),
        (["(" * 50_000], {}, "100 deep"),
        (["!" * 50_000 + "bigmem"], {}, "100 deep"),
        (["mem" + "+1" * 20_000], {}, "100 deep"),
        (["x" * 100_000], {}, "65,536 characters"),
        (["rusage[mem=1Z]"], {}, "too large"),
        (["+".join(["1*{rusage[v1=1||v2=1]}"] * 60)], {}, "64 alternatives"),
        ([], {"pbs": "nodes=" + "+".join("1" * 1001)}, "1,000 parts"),
        ([], {"pbs": "nodes=1000000000"}, "10,000,000"),
    ],
)
def test_conflicts_and_stated_limits(strings, options, words):
    assert words in refusal(*strings, **options)[0]


@pytest.mark.parametrize(
    "text", ["3", "{}", "{[Parts = {[Count = 0]}]}", '{[Parts = {[Each = [Memory = "x"]]}]}']
)
def test_layouts_written_by_hand_are_checked(text):
    with pytest.raises(NegotiatorError, match="Layouts is malformed"):
        layouts_of(ClassAd({"Layouts": ExprTree(text)}))


LSF = (
    "select[ type == any && ( mem / 2 > 4GB || ! bigmem ) ]"
    " rusage[ mem = 1 /task : v1 = 1 ] span[ ptile = 2 ] order[ - ut ]"
)
COMPOUND = "{ 1 * { hname != 'h1' } + 3 * { same[ model ] } } same[ rack ] || { defined ( fpga ) }"
NODES = "nodes = 2 : ppn = 2 : bench + h1 : gpus = 1 , pmem = 1gb , walltime = 1 : 00 , matlab = 2"
CHUNKS = "select = 2 : ncpus = 2 : mem = 1gb + rack = 3 : model = x5 , place = pack : group = rack"


@pytest.mark.parametrize("seed", [LSF, COMPOUND, NODES, CHUNKS])
def test_mangled_requests_give_a_valid_ad_or_our_own_error(seed):
    rng, accepted = random.Random(seed), 0
    vocabulary = [*f"{LSF} {COMPOUND} {NODES} {CHUNKS}".split(), *'é²\0"\\.0 ', ""]
    for _ in range(600):
        words = seed.split()
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(words))
            words[at : at + rng.choice([0, 1, 1, 2])] = rng.sample(vocabulary, rng.randint(0, 1))
        text, queue = "".join(words), rng.choice(["normal", "bench", "tiled"])
        try:
            ad = (
                job(text, n=4, queue=queue)
                if seed in (LSF, COMPOUND)
                else job(pbs=text, queue=queue)
            )
        except NegotiatorError:
            continue
        accepted += 1
        for attribute in ad.attributes.values():
            parse(attribute.text, old=True)
        layouts_of(ad)
    assert 10 < accepted < 500


def test_a_python_that_strips_the_grammar_is_named():
    words = ["-OO", "-m", "negotiator", "submit", "--dry-run", "--config", os.devnull, "-R", "mem"]
    done = subprocess.run([sys.executable, "-B", *words, "--", "true"], capture_output=True)
    assert done.stderr.endswith(b"which python -OO removes\n")
