import re
import socket
from dataclasses import replace
from itertools import permutations

import pytest

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.submit.command_line import from_script
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.directives import read_options
from negotiator.submit.scripts.slurm import SLURM
from negotiator.submit.scripts.variables import environment_of
from tests.submit.support import context_in, jobs_of, picked, scripted

HOST = socket.gethostname().partition(".")[0]
SITE = """
hosts: [{name: "n[1-2]", cpus: 4, memory: 8GB, features: [fast, big], resources: {fpga: 1}}]
queues: {short: {}, long: {}}
"""


def sbatch(options, folder, *rest, **more):
    return scripted("\n".join(f"#SBATCH {each}" for each in options.split()), folder, *rest, **more)


@pytest.mark.parametrize(
    ("options", "cpus", "gpus", "memory", "tasks"),
    [
        ("--gpus=4 --gpus-per-task=1", 4, 4, 0, "4"),
        ("--gpus=4 --gpus-per-task=2 -c3", 6, 4, 0, "2"),
        ("-n2 --gpus-per-task=2 --mem-per-gpu=1G", 2, 4, 4096, "2"),
        ("-n2 --ntasks-per-node=8 --mem-per-cpu=100", 2, None, 200, "2"),
        ("--gres=gpu:2 --cpus-per-gpu=3 --mem-per-cpu=10", 6, 2, 60, None),
        ("--gres=gpu:1 --cpus-per-gpu=2 -n4", 4, 1, 0, "4"),
        ("--gpus=2 --ntasks-per-gpu=2", 4, 2, 0, "4"),
        ("-n5 --ntasks-per-gpu=2", 5, 3, 0, "5"),
        ("--mincpus=3 -N1-4", 3, None, 0, None),
    ],
)
def test_amounts_follow_the_manual_in_any_order(options, cpus, gpus, memory, tasks, tmp_path):
    expected = {"RequestCpus": cpus, "RequestGPUs": gpus, "RequestMemory": memory}
    for order in permutations(options.split()):
        [job], _ = sbatch(" ".join(order), tmp_path)
        assert (picked(job, expected), environment_of(job).get("SLURM_NTASKS")) == (expected, tasks)


def test_a_flag_counts_in_all_that_follows_from_it(tmp_path):
    [job], _ = sbatch("-c2 --mem-per-cpu=1G", tmp_path, flags=JobOptions(cpus=3))
    assert (job["RequestMemory"], environment_of(job)["SLURM_CPUS_PER_TASK"]) == (3072, "3")


def test_sbatchs_command_line_overrides_the_script(tmp_path):
    given, rest = read_options(SLURM, ["-Hc4", "--mem", "1G", "job.sh", "-x"], "sbatch")
    [job], warnings = scripted("#SBATCH -n2 -c1 --mem-per-cpu=9\n#PBS -N x", tmp_path, given=given)
    assert (job["RequestCpus"], job["RequestMemory"], job["JobStatus"]) == (8, 1024, 5)
    assert rest == ["job.sh", "-x"]
    assert "its #PBS lines have no effect" in warnings


def test_an_exclusive_job_has_the_gpus_that_are_not_withheld_and_mem_0_all_memory(tmp_path):
    slots = [
        ClassAd({"Machine": "m", "State": state, "Cpus": cpus, "Memory": memory, "GPUs": 1})
        for state, cpus, memory in (("Unclaimed", 3, 900), ("Claimed", 1, 100), ("Owner", 0, 0))
    ]
    context = replace(context_in(tmp_path), slots=lambda: slots)

    def amounts(options):
        [job] = jobs_of(from_script(f"#SBATCH {options}\n", None, [], context, JobOptions()))
        return job.number("RequestGPUs"), job["RequestMemory"]

    assert amounts("--exclusive --mem-per-cpu=10") == (2, 40)
    assert amounts("--mem=0") == (None, 1000)


def test_a_job_has_all_the_variables_that_go_together(tmp_path):
    jobs, _ = sbatch("-N1 --ntasks-per-node=2 -c2 --mem=1G -a3-7:2 -Jfit", tmp_path)
    expected = {
        **dict.fromkeys(("PROCID", "LOCALID", "NODEID"), "0"),
        **dict.fromkeys(("NTASKS", "NPROCS", "NTASKS_PER_NODE", "TASKS_PER_NODE"), "2"),
        **dict.fromkeys(("NNODES", "JOB_NUM_NODES", "ARRAY_JOB_ID"), "1"),
        **dict.fromkeys(("NODELIST", "JOB_NODELIST"), HOST),
        "ARRAY_TASK_ID": "5",
        "ARRAY_TASK_COUNT": "3",
        "ARRAY_TASK_STEP": "2",
        "ARRAY_TASK_MIN": "3",
        "ARRAY_TASK_MAX": "7",
        "JOB_NAME": "fit",
        "CPUS_ON_NODE": "4",
        "MEM_PER_NODE": "1024",
    }
    variables = environment_of(jobs[1])
    assert {name: variables.get(f"SLURM_{name}") for name in expected} == expected
    assert len({environment_of(job)["SLURM_JOB_ID"] for job in jobs}) == 3


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("-o%N.%j.%4j.%2t.%u.%x.%q", f"{HOST}.1.0001.00.bin.job.%q"),
        ("-a7 -o%A_%3a-%j", "1_007-1100000017"),
        ("-a7 -J{a}%a -o%x{j}", "{a}%a{j}"),
        ("--out=logs", "logs/slurm-1.out"),
        ("-a7 -oelsewhere/", "elsewhere/slurm-1_7.out"),
    ],
)
def test_the_name_of_the_output_follows_its_pattern(options, name, tmp_path):
    (tmp_path / "logs").mkdir()
    [job], _ = sbatch(options, tmp_path)
    assert (job["Out"], job["Err"]) == (name, name)


@pytest.mark.parametrize(
    ("export", "kept"),
    [("ALL,C=3", "ABC"), ("A,C=3", "AC"), ("none", ""), ("ALL", "AB"), ("A,C=3 --export=B", "B")],
)
def test_export_says_which_variables_carry_over(export, kept, tmp_path):
    [job], _ = sbatch(f"--export={export}", tmp_path, A="1", B="2")
    assert environment_of(job).keys() & set("ABC") == set(kept)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-t1 -t0-00:00:00", {"AllowedExecuteDuration": None}),
        ("-t0:90:00", {"AllowedExecuteDuration": 5400}),
        ("-dafterok:3:4_1,singleton,5", {"AfterJobs": "3,4.1,singleton,afterany:5"}),
        ("-dafter:3+10?afternotok:4", {"AfterJobs": "after:3+10?afternotok:4"}),
        ("-dafterok:3 -dafterany:4", {"AfterJobs": "afterany:4"}),
        ("-a[1-4]%2 -Lmatlab:2", {"ConcurrencyLimits": "array_1.at_most_2,matlab:2"}),
        ("-a1-4 -dsingleton", {"ConcurrencyLimits": "array_1.at_most_1"}),
        ("--tmp=1G --nice", {"RequestDisk": 2**20, "JobPrio": -100}),
        ("-pshort,long --gres=fpga", {"Queue": "short", "Requestfpga": 1}),
    ],
)
def test_an_option_becomes_attributes(options, expected, tmp_path):
    assert picked(sbatch(options, tmp_path, SITE)[0][0], expected) == expected


@pytest.mark.parametrize(
    ("options", "hosts"),
    [
        ("-Cfast", ["n1"]),
        ("-C[FAST|big]", ["n1", "n2"]),
        ("-Cfast&big", []),
        ("-wn2", ["n2"]),
        ("-xn[2-9]", ["n1"]),
    ],
)
def test_features_and_hosts_that_the_pool_declares_select_hosts(options, hosts, tmp_path):
    [job], warnings = sbatch(options, tmp_path, SITE)
    slots = {"n1": "fast", "n2": "big"}
    ads = {host: ClassAd({"Machine": host, feature: True}) for host, feature in slots.items()}
    assert ([host for host, ad in ads.items() if ad.matches(job)], warnings) == (hosts, "")


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("-pgpu", "the queue gpu has no effect"),
        ("-Ca100", "the constraint a100 has no effect"),
        ("-wnode7", "the host node7 has no effect"),
        ("--hint=nomultithread", "--hint has no effect"),
        ("-d3 -d4", "-d is given more than once, and the last counts"),
        ("--signal=USR1", "no time limit"),
        ("-a1-2 -oout", "every task of the array writes over out"),
    ],
)
def test_what_means_nothing_in_this_pool_draws_a_warning(options, warning, tmp_path):
    assert warning in sbatch(options, tmp_path)[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-N2", "2 nodes"),
        ("-pshort,lung", "did you mean long?"),
        ("-Cfasst", "did you mean fast?"),
        ("-Cfast&", "expected features"),
        ("-Cfast*2", "expected features"),
        ("-Cfast|big&fast", "use parentheses"),
        ("-wn3", "not a host"),
        ("--gres=shard:1", "shard is not a resource"),
        ("--gpus=a100:1 --gpus-per-task=v100:1", "only one model"),
        ("-c2 --cpus-per-gpu=2", "cannot be given beside"),
        ("--cpus=2", "could be any of --cpus-per-gpu, --cpus-per-task"),
        ("-output=x", "did you mean --output?"),
        ("--image=x", "start the container from the script"),
        ("-a1-4%0", "above 0"),
        ("-dafterok:1,afterok:2?afterok:3", "not by both"),
        ("-dafterok", "expected a job"),
        ("--signal=USR9@1", "expected a signal"),
        ("-Dabsent", "there is no such folder"),
        ("--output=", "it needs a value"),
        ("--wrap=true", "cannot be in one"),
        ("--hold=yes", "it takes no value"),
    ],
)
def test_what_is_malformed_undeclared_or_impossible_is_refused(options, cause, tmp_path):
    with pytest.raises(NegotiatorError, match=re.escape(cause)):
        sbatch(options, tmp_path, SITE)


@pytest.mark.parametrize("option", ["--mpi=pmix", "--ear=on", "-Z"])
def test_no_far_name_is_offered(option, tmp_path):
    with pytest.raises(NegotiatorError, match=r"not supported$"):
        sbatch(option, tmp_path)
