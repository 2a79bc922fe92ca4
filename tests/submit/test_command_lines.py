import json
from contextlib import suppress

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.cli.main import main
from negotiator.errors import NegotiatorError
from negotiator.expr.forms import parse_ads
from negotiator.submit.arguments import arguments_of
from negotiator.submit.command_line import from_command, from_script
from negotiator.submit.context import own_name
from negotiator.submit.matched import fill_in
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.variables import environment_of
from tests.submit.support import SLEEP, context_in, jobs_of, picked, write

POOL = """
groups: {physics: {quota: 50%}}
resources: {matlab: {total: 2}}
hosts: [{name: "n[1-2]", cpus: 4, memory: 8GB, features: [fast]}]
queues: {normal: {default: true}, quick: {features: [fast]}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEGOTIATOR_HOME", str(tmp_path / "no-pool"))
    write(tmp_path / "pool.yaml", POOL)
    return tmp_path


def attempt(*words, stdin=None):
    return CliRunner().invoke(main, ["submit", "--dry-run", "--config", "pool.yaml", *words], stdin)


def dry_run(*words, stdin=None):
    result = attempt(*words, stdin=stdin)
    assert result.exit_code == 0, result.output
    return list(parse_ads(result.stdout, "output"))


def test_a_dry_run_needs_no_pool_and_no_configuration():
    result = CliRunner().invoke(main, ["submit", "-dry-run", "--json"], SLEEP + "queue 2")
    assert [job["ProcId"] for job in json.loads(result.stdout)] == [0, 1]
    assert result.stderr == ""


def test_flags_become_attributes():
    flags = "--gpus 2 --gpu-mem 20GiB --cpus 3 --mem 1.5G --time 1h30m --name run -P p -G physics"
    [job] = dry_run(*flags.split(), "--user", "kim", "--after", "3", "--after", "4.1", "--", "true")
    expected = {
        "RequestGPUs": 2,
        "GPUsMinMemory": 20480,
        "RequestCpus": 3,
        "RequestMemory": 1536,
        "MemoryLimit": 1536,
        "AllowedExecuteDuration": 5400,
        "JobBatchName": "run",
        "ProjectName": "p",
        "AccountingGroup": "physics.kim",
        "AfterJobs": "3,4.1",
        "Queue": "normal",
    }
    assert picked(job, expected) == expected


@pytest.mark.parametrize(
    ("flag", "seconds"),
    [
        ("--time 90", 5400),
        ("--time 1.5h", 5400),
        ("--time 1:30:00", 5400),
        ("--time 2-12", 216000),
        ("--time 45s", 45),
        ("-W 90", 5400),
        ("-W 1:30", 5400),
        ("-l walltime=1:30", 90),
    ],
)
def test_a_time_limit_may_be_written_as_in_any_scheduler(flag, seconds):
    assert dry_run(*flag.split(), "--", "true")[0]["AllowedExecuteDuration"] == seconds


def test_a_command_keeps_the_folder_the_environment_and_its_programs(folder, monkeypatch):
    python = write(folder / "venv/bin/python", "#!/bin/sh\n")
    monkeypatch.setenv("PATH", f"{python.parent}:/usr/bin")
    first, second = dry_run("--count", "2", "--", "python", "-n", "--", "x")
    assert (first["Cmd"], first["Iwd"]) == (str(python), str(folder))
    assert arguments_of(first) == ["-n", "--", "x"]
    assert environment_of(first)["PATH"] == f"{python.parent}:/usr/bin"
    assert environment_of(second)["NEGOTIATOR_JOB_INDEX"] == "1"
    assert (second["Out"], second["Err"]) == ("negotiator-1.1.out",) * 2


AWKWARD = st.lists(
    st.sampled_from([*" '\"\\\n\t$%é;=", "$(Process)", "$$(Cpus)", "$(DOLLAR)", "$ENV(A)", "a"]),
    max_size=5,
).map("".join)


@settings(max_examples=150)
@given(st.lists(AWKWARD, max_size=3), AWKWARD)
def test_the_callers_text_stays_text(tmp_path_factory, words, value):
    context = context_in(tmp_path_factory.getbasetemp(), VALUE=value)
    [job] = jobs_of(from_command(["echo", *words], context, JobOptions()))
    job = fill_in(next(parse_ads(job.printOld(), "output")), job)
    assert (arguments_of(job), environment_of(job)["VALUE"]) == (words, value)


def test_one_quoted_command_line_goes_to_the_shell():
    [job] = dry_run("--", "make && ./test > log")
    assert [job["Cmd"], *arguments_of(job)] == ["/bin/sh", "-c", "make && ./test > log"]


def test_a_list_of_commands_makes_a_job_of_each_line():
    made = dry_run("--commands", "-", stdin="\ufeffecho $(date), 'a'\r\n\r\n# no\r\nls")
    assert [arguments_of(job) for job in made] == [["-c", "echo $(date), 'a'"], ["-c", "ls"]]


def test_flags_and_assignments_override_a_submit_file(folder):
    write(folder / "job.sub", SLEEP + "n = 1\narguments = $(n)\nrequest_cpus = 1\nqueue")
    [job] = dry_run("job.sub", "n=5", "-append", "priority = 2", "--cpus", "3")
    assert (job["Args"], job["JobPrio"], job["RequestCpus"]) == ("5", 2, 3)


SCRIPTS = {
    "slurm": (
        "#SBATCH --job-name=fit --partition quick  # why\n#SBATCH -n2 -c 2 --mem-per-cpu=1G\n"
        "#SBATCH --gres=gpu:a100:2 -t 1-00:00:00 -A physics -d afterok:3:4\n"
        "##SBATCH --exclusive\n#SBATCH --array=5-9:2 -o %x-%A_%a.log\n",
        {
            "JobBatchName": "fit",
            "Queue": "quick",
            "RequestCpus": 4,
            "RequestMemory": 4096,
            "RequestGPUs": 2,
            "AllowedExecuteDuration": 86400,
            "AcctGroup": "physics",
            "AfterJobs": "3,4",
            "Out": "fit-1_9.log",
            "Err": "fit-1_9.log",
        },
        {"SLURM_ARRAY_TASK_ID": "9", "SLURM_CPUS_PER_TASK": "2", "SLURM_ARRAY_JOB_ID": "1"},
    ),
    "lsf": (
        '#BSUB -J "fit[1-3]" -n 2 -W 1:30 -P p\n#BSUB -R "span[hosts=1]"\n'
        "#BSUB -R 'rusage[mem=100:matlab=1]'\n#BSUB -o out.%J.%I -e err\n",
        {
            "JobBatchName": "fit",
            "RequestCpus": 2,
            "RequestMemory": 100,
            "AllowedExecuteDuration": 5400,
            "ProjectName": "p",
            "Out": "out.1.3",
            "Err": "err",
        },
        {"LSB_JOBINDEX": "3"},
    ),
    "pbs": (
        "#PBS -N fit -q quick\n#PBS -l nodes=2:ppn=3\n#PBS -l walltime=00:10:00\n"
        "#PBS -j oe -o 100%.log -v A=1,B -V\n",
        {"RequestCpus": 6, "AllowedExecuteDuration": 600, "Queue": "quick", "Err": "100%.log"},
        {"A": "1", "PBS_JOBNAME": "fit"},
    ),
}


@pytest.mark.parametrize("way", ["file", "piped", "command"])
@pytest.mark.parametrize(("lines", "attributes", "variables"), SCRIPTS.values(), ids=SCRIPTS)
def test_a_scripts_directives_describe_its_job(lines, attributes, variables, way, folder):
    text = f"#!/bin/bash -e\n{lines}\necho $1\n"
    script = str(write(folder / "job.sh", text))
    words, expected = {
        "file": (["job.sh", "x"], ["/bin/bash", "-e", script, "x"]),
        "piped": ([], ["/bin/bash", "-e", "<stdin>"]),
        "command": (["--", "./job.sh", "x"], [script, "x"]),
    }[way]
    job = dry_run(*words, stdin=text)[-1]
    assert [job["Cmd"], *arguments_of(job)] == expected
    assert job.string("JobScript") == (None if way == "command" else text)
    assert picked(job, attributes) == attributes
    assert environment_of(job).items() >= variables.items()


@pytest.mark.parametrize("gap", ["\t", "\N{NO-BREAK SPACE}", ""])
def test_a_directive_counts_whatever_follows_its_mark(gap):
    [job] = dry_run(stdin=f"#!/bin/sh\n#SBATCH \n#SBATCH # cores\n#SBATCH{gap}-c 2\ntrue\n")
    assert job["RequestCpus"] == 2


def test_in_slurm_a_comment_needs_no_blank_before_it():
    lines = "#SBATCH -c 2#it's two -t 5\n#SBATCH -J 'a#b' -o c\\#d#e\ntrue"
    expected = {
        "RequestCpus": 2,
        "JobBatchName": "a#b",
        "Out": "c#d",
        "AllowedExecuteDuration": None,
    }
    assert picked(dry_run(stdin=lines)[0], expected) == expected
    assert dry_run(stdin="#PBS -N a#b # c\ntrue")[0]["JobBatchName"] == "a#b"


def test_of_a_repeated_pbs_resource_the_last_counts_with_a_warning():
    script = "#PBS -l mem=1gb,walltime=60\n#PBS -l mem=2gb\ntrue"
    assert dry_run(stdin=script)[0]["RequestMemory"] == 2048
    said = attempt("-l", "walltime=90", stdin=script).stderr
    assert said == "Warning: -l mem is given more than once, and the last counts\n"


@pytest.mark.parametrize(
    ("line", "is_python"),
    [
        ("python3.11/bash", False),
        ("env -S uv run --python 3.12 --script", False),
        ("env -S A=/b python3 -u", True),
        ("python3.11/python -u", True),
    ],
)
def test_only_python_is_told_where_a_script_was(line, is_python, folder):
    write(folder / line.split()[0], "#!/bin/sh\n")
    [job] = dry_run(stdin=f"#!{folder}/{line}\npass")
    assert ("-c" in arguments_of(job)) == is_python


def test_a_script_that_chooses_gpus_by_number_draws_a_warning():
    lines = "#!/bin/sh\n# CUDA_VISIBLE_DEVICES=1\nCUDA_VISIBLE_DEVICES=$own true\n"
    assert attempt(stdin=lines).stderr == ""
    said = attempt(stdin=f"{lines}export CUDA_VISIBLE_DEVICES='0,1'").stderr
    assert "<stdin>:4: these numbers count all of the machine's GPUs" in said


@pytest.mark.parametrize("line", ["PBS -v ", "SBATCH --export=ALL,", "BSUB -env all,~X,"])
def test_the_rest_of_a_value_with_a_comma_is_not_dropped_silently(line):
    said = attempt(stdin=f'#{line}PATH,SEEDS="1,2"\ntrue').stderr
    assert said == "Warning: the variable 2 is not set, so the job does not get it\n"


def test_sbatchs_own_flags_work_on_a_command():
    flags = "--array 2-6:2%2 --dependency afterany:3_1 --after 4 --gres gpu:a10:2 -c 2 -o %A-%2a"
    made = dry_run(*flags.split(), "--export", "A=1", "--wrap", "#SBATCH -t 1\necho $A")
    expected = {
        "ProcId": 6,
        "AfterJobs": "4,afterany:3.1",
        "RequestGPUs": 2,
        "RequestCpus": 2,
        "Out": "1-06",
        "AllowedExecuteDuration": None,
    }
    assert (len(made), picked(made[-1], expected)) == (3, expected)
    variables = environment_of(made[-1])
    assert (variables["A"], variables["SLURM_ARRAY_TASK_ID"]) == ("1", "6")
    assert "NEGOTIATOR_HOME" not in variables


def test_flags_override_directives():
    assert dry_run("--cpus", "3", stdin="#SBATCH -c 2\ntrue")[0]["RequestCpus"] == 3
    assert dry_run("-n", "3", stdin="#SBATCH -c 2\ntrue")[0]["RequestCpus"] == 3
    assert dry_run("--cpus", "3", stdin="#BSUB -n 2\ntrue")[0]["RequestCpus"] == 3
    [job] = dry_run("-l", "walltime=20:00", stdin="#PBS -l walltime=10:00,mem=1gb\ntrue")
    assert (job["AllowedExecuteDuration"], job["RequestMemory"]) == (1200, 1024)
    replaced = attempt("-R", "select[fast]", stdin="#BSUB -R rusage[mem=100]\ntrue")
    assert "replaces every -R of the script" in replaced.stderr


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        ("--mem 2X -- true", None, "--mem 2X: expected a size"),
        ("--time 1:30 -- true", None, "could be hours or minutes"),
        (f"--priority {10**25} -- true", None, "expected a whole number"),
        pytest.param("", "#!/bin/sh\n" + "x" * 2**22, "limited to 4 MiB", id="large"),
        ("--after x -- true", None, "expected a job such as 12"),
        ("--count 1000000000 -- true", None, "the limit of 1,000,000 jobs"),
        (f"--count {10**30} -- true", None, "the limit of 1,000,000 jobs"),
        ("-q quik -- true", None, "did you mean quick?"),
        ("-R rusage[mem=100000000a0] -- true", None, "^"),
        ("sleep 10", None, "to run a command, put -- before it"),
        ("", "#!/bin/sh\n#BSUB -R select[mem>]\n", "<stdin>:2"),
        ("", "#SBATCH --reboot\n", "<stdin>:1: #SBATCH --reboot: this option is not"),
        ("", "#SBATCH --memm=1G\n", "did you mean --mem?"),
        ("", "#SBATCH --mem=1G --mem-per-cpu=1G\n", "asks for memory in two ways"),
        ("", "#SBATCH -a 1-999999999\n", "the limit of 1,000,000 jobs"),
        ("", "#SBATCH -c\n", "it needs a value"),
        ("", "#!/bin/sh\n#SBATCH \N{EN DASH}mem=4G\n", "begins with '-' and not '\\u2013'"),
        ("", "#!/bin/sh\n#PBS l mem=4gb\n", "<stdin>:2: #PBS l: expected an option"),
        ("", "#PBS -N 'a\n", "no closing quotation"),
        ("", "#PBS -N a\n#BSUB -n 1\n", "both #PBS and #BSUB"),
        ("", b"\nexecutable = caf\xe9\nqueue", "<stdin>:2: the file is not UTF-8"),
        pytest.param("--commands -", "\n" * 1_000_001, "limit of 1,000,000 lines", id="lines"),
    ],
)
def test_what_is_malformed_is_refused_and_nothing_is_printed(words, stdin, message):
    result = attempt(*words.split(), stdin=stdin)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "words",
    ["--", "job.sub -- true", "-W 1 --time 1 -- true", "--count 2", "--array 1-2", "--export NONE"],
)
def test_wrong_usage_has_status_2(words):
    assert attempt(*words.split(), stdin=SLEEP + "queue").exit_code == 2


@pytest.mark.parametrize(
    ("words", "stdin", "warning"),
    [
        ("", "universe = docker\ndocker_image = x\nqueue", "this pool has no docker universe"),
        ("", SLEEP + "transfer_input_files = a,https://x/y\nqueue", "transfer the URL https://x/y"),
        ("", SLEEP + "queue\ndeferral_time = 5\nqueue", "does not support deferral_time"),
        ("", SLEEP + "log_xml = true\nqueue", "log_xml has no effect in this pool"),
        ("", SLEEP + "output = absent/o\nqueue", "absent/o cannot be written"),
        ("", SLEEP + "concurrency_limits = matlb\nqueue", "unknown limit matlb (did you mean matl"),
        ("", SLEEP + "+AccountingGroup = physics.kim\nqueue", "a name needs double quotes"),
        ("", SLEEP + "queue request_cpus in 1 5", "job 1.1: its clause `TARGET.Cpus >= Req"),
        ("--mem 9G -- true", None, "the job has 9,216, and the nearest slot has 8,192"),
        ("-l nodes=3 -- true", None, "no slot could ever match job 1.0"),
        ("-G phisics -- true", None, "unknown group phisics (did you mean physics?)"),
        ("-- no-such-program", None, "no-such-program: command not found"),
        ("", "#SBATCH --mail-type=END\ntrue", "--mail-type has no effect: this pool sends no mail"),
        ("", "#!/bin/sh\nset -e\n#SBATCH -c 2\n", "<stdin>:3: #SBATCH lines below the first"),
    ],
)
def test_a_dry_run_accepts_what_only_this_pool_cannot_do_and_warns(words, stdin, warning):
    result = attempt(*words.split(), stdin=stdin)
    assert result.exit_code == 0
    assert warning in result.stderr


@pytest.mark.parametrize("line", ["#PBS -l nodes=2:ppn=1", "#BSUB -n 4 -R span[ptile=2]"])
def test_a_dry_run_with_no_declared_hosts_warns_of_a_script_for_several_nodes(line, folder):
    write(folder / "pool.yaml", "settings: {NUM_CPUS: 4}")
    result = attempt(stdin=f"{line}\ntrue\n")
    assert result.exit_code == 0
    assert "asks for 2 nodes, and in this pool a job has one" in result.stderr


@pytest.mark.parametrize(
    "words", ["-l nodes=2:ppn=4", "-G physics --cpus 4 --mem 8G", "--user a.b"]
)
def test_a_job_that_fits_draws_no_warning(words):
    result = attempt(*words.split(), "--", "true")
    assert (result.exit_code, result.stderr) == (0, "")


def test_a_job_that_has_its_group_by_membership_is_warned_of_that_groups_quota(folder):
    write(folder / "pool.yaml", POOL.replace("quota: 50%", f"quota: 2, members: [{own_name()}]"))
    assert "the quota of group physics is only 2" in attempt("--cpus", "3", "--", "true").stderr
    assert attempt("--cpus", "2", "--", "true").stderr == ""


WORDS = "-n -c -o -J -a -W -l -R -gpu -w -t --gres --mem= -N -d -j 1 0 a[ % gpu: , : ' - 1-2 é"
WORDS += " -b -C -x --signal= -m -v ( ) @ & ="


@settings(max_examples=200)
@given(
    st.sampled_from(["SBATCH", "BSUB", "PBS"]),
    st.lists(st.sampled_from([*WORDS.split(), " ", " ", " "]), max_size=6),
)
def test_junk_directives_give_a_job_or_our_own_error(tmp_path_factory, dialect, words):
    context = context_in(tmp_path_factory.getbasetemp())
    text = f"#{dialect} {' '.join(words[:1])} {''.join(words[1:])}\n"
    with suppress(NegotiatorError):
        assert jobs_of(from_script(text, None, [], context, JobOptions()))
