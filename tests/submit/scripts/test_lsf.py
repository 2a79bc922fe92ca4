import re

import pytest

from negotiator.errors import NegotiatorError
from negotiator.submit.scripts.variables import environment_of
from tests.submit.support import picked, scripted


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-M 8000 -R rusage[mem=4000]", {"RequestMemory": 4000, "MemoryLimit": 8000}),
        ("-R rusage[mem=4000] -M 8G", {"RequestMemory": 4000, "MemoryLimit": 8192}),
        ("-M 100", {"RequestMemory": 100, "MemoryLimit": 100}),
        ("-gpu num=2/task:mode=shared:mps=no: -n 2,8", {"RequestGPUs": 4, "RequestCpus": 2}),
        ("-R 'affinity[core(1)] rusage[ngpus_excl_p=1]'", {"RequestGPUs": 1}),
        ("-J a[2-9]%3 -o logs", {"ConcurrencyLimits": "array_1.at_most_3", "Out": "logs/1.2.out"}),
        ("-oo 5%.%J -e logs/", {"Out": "5%.1", "Err": "logs/1.err", "AppendErr": True}),
        ("-c 1:00 -S 8", {"ResourceLimits": "CPU=3600 STACK=8192"}),
        ("-wa URG -wt 2 -W 5", {"WarningSeconds": 120, "WarningTarget": "all"}),
        (
            """-w 'done(3) && (ended("a b*") || 4[2] && exit(5))'""",
            {"AfterJobs": "3,afterany:=a%20b*?4.2,afterany:=a%20b*?afternotok:5"},
        ),
        ("-w done(first[*])", {"AfterJobs": "aftercorr:=first"}),
    ],
)
def test_an_option_becomes_attributes(line, expected, tmp_path):
    (tmp_path / "logs").mkdir()
    assert picked(scripted(f"#BSUB {line}", tmp_path)[0][0], expected) == expected


def test_a_job_that_is_no_array_has_the_index_0_and_the_variables_that_env_leaves(tmp_path):
    [job], _ = scripted("#BSUB -env 'all, ~A, C=\"x,y\"'", tmp_path, A="1", B="2")
    variables = environment_of(job)
    assert [variables.get(name) for name in ("LSB_JOBINDEX", *"ABC")] == ["0", None, "2", "x,y"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-nnodes 2", "one node"),
        ("-R affinity[core(4)]", "affinity[] is not supported"),
        ("-R select[gpu32gb]", "not a resource"),
        ("-gpu nun=1", "did you mean num?"),
        ("-gpu mode=both", "expected one of shared"),
        ("-w '!done(1)'", "expected done"),
        ("-w 'exit(1, 2)'", "with only a job"),
        ("-w '(done(1)'", "never closed"),
        ("-w 'done(1) done(2)'", "expected && or ||"),
        ("-wa URG", "go together"),
        ("-oops x", "not supported"),
    ],
)
def test_what_is_malformed_undeclared_or_impossible_is_refused(line, cause, tmp_path):
    with pytest.raises(NegotiatorError, match=re.escape(cause)):
        scripted(f"#BSUB {line}", tmp_path)
