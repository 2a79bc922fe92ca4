import re

import pytest

from negotiator.errors import NegotiatorError
from negotiator.model.layouts import layouts_of
from negotiator.submit.command_line import from_script
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts import script
from negotiator.submit.scripts.variables import environment_of
from tests.submit.support import context_in, jobs_of, picked, scripted


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-lpmem=2gb,ncpus=2,wd", {"RequestMemory": 4096}),
        ("-l nodes=1:ppn=2,vmem=8gb", {"RequestMemory": 8192}),
        ("-l nodes=1:ppn=2,vmem=8gb,mem=1gb,pmem=1gb", {"RequestMemory": 2048}),
        ("-l select=2:ncpus=8:mpiprocs=2+1:ncpus=4", {"RequestCpus": 20, "MpiRanks": "4 1"}),
        ("-l walltime=2:00:00:01", {"AllowedExecuteDuration": 172801}),
        ("-l cput=1:00,file=1kb", {"ResourceLimits": "CPU=60 FSIZE=1024"}),
        ("-W depend=afterany:3[].negotiator,afterok:4,umask=027", {"AfterJobs": "afterany:3,4"}),
        ("-J 2-4 -W max_run_subjobs=2", {"ConcurrencyLimits": "array_1.at_most_2"}),
        ("-N a -o logs", {"Out": "logs/a.o1", "Err": "a.e1"}),
        ("-joe -t 2-3 -o run.$PBS_JOBID", dict.fromkeys(("Out", "Err"), "run.1[2].negotiator-2")),
        ("-J 2-3 -o ^array_index^.out -e host:/tmp/err", {"Out": "2.out", "Err": "/tmp/err.2"}),
    ],
)
def test_an_option_becomes_attributes(line, expected, tmp_path):
    (tmp_path / "logs").mkdir()
    assert picked(scripted(f"#PBS {line}", tmp_path)[0][0], expected) == expected


def test_a_task_has_its_own_id_and_the_threads_that_it_asked_for(tmp_path):
    (_, job), _ = scripted("#PBS -J 1-2 -l select=1:ncpus=8:ompthreads=4", tmp_path)
    names = ("PBS_JOBID", "PBS_ARRAY_INDEX", "OMP_NUM_THREADS", "PBS_O_PATH")
    assert list(map(environment_of(job).get, names)) == [
        "1[2].negotiator",
        "2",
        "4",
        "/usr/bin:/bin",
    ]


@pytest.mark.parametrize("line", ["-n", "-W x=NACCESSPOLICY:SINGLEJOB", "-l place=excl"])
def test_each_way_to_ask_for_a_whole_node_is_exclusive(line, tmp_path):
    [job], _ = scripted(f"#PBS {line}", tmp_path)
    assert layouts_of(job)[0].exclusive


@pytest.mark.parametrize(
    ("text", "login_shell", "shell"),
    [
        ("#PBS -N a", "/bin/sh", "/bin/sh"),
        ("#PBS -N a", "/usr/sbin/nologin", "/bin/bash"),
        ("#PBS -S /bin/zsh", "/bin/sh", "/bin/zsh"),
        ("#!/usr/bin/perl\n#PBS -S /bin/zsh", "/bin/sh", "/usr/bin/perl"),
        ("#BSUB -J a", "/bin/sh", "/bin/bash"),
    ],
)
def test_a_script_runs_under_the_shell_that_its_scheduler_would_use(
    text, login_shell, shell, tmp_path, monkeypatch
):
    monkeypatch.setattr(script, "login_variables", lambda: {"SHELL": login_shell})
    [job] = jobs_of(from_script(text, None, [], context_in(tmp_path), JobOptions()))
    assert job["Cmd"] == shell


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-l filesystems=home:eagle", "`filesystems` is not a resource"),
        ("-l storage=scratch/a+gdata/b", "`storage` is not a resource"),
        ("-l mem=1gb,vmem=lots", "not a size"),
        ("-l cput=soon", "not a number"),
        ("-l mem", "needs a value"),
        ("-W depend=beforeok:1", "expected one of afterok"),
        ("-W stagein=a@b:c", "stagein is not supported"),
    ],
)
def test_what_is_malformed_undeclared_or_impossible_is_refused(line, cause, tmp_path):
    with pytest.raises(NegotiatorError, match=re.escape(cause)):
        scripted(f"#PBS {line}", tmp_path)
