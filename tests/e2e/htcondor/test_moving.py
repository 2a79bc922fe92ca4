"""A lab's pool of one machine moves to HTCondor, and gets a second server."""

import json
import shlex
import shutil
import sys
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

from tests.e2e.htcondor.real_pool import DAEMON, NEGOTIATOR, real_pool

pytestmark = pytest.mark.pool

POOL_YAML = """
settings:
  UID_DOMAIN: example
  NUM_CPUS: 4
  MACHINE_RESOURCE_GPUs: GPU-a0, GPU-a1
  MAX_JOB_TIME: 1h
  KILLING_TIMEOUT: 2
groups:
  vision: {quota: {gpus: 3}, members: [bin]}
  students: {quota: 25%, accept_surplus: true, ceiling: {gpus: 1}, members: ["@sys"]}
queues: {normal: {default: true}, long: {}}
limits: {long_jobs: {queues: [long], jobs: 1}}
"""
ARRAY = """#!/bin/sh
#SBATCH --array=1-4 --gpus=1 --output=task-%A_%a.out
echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES "$1"
while [ ! -e go ]; do sleep 0.2; done
"""
#: What would mean something to a shell, to `condor_submit` or to a schedd.
TEXT = "$(Cluster) $$(Name) \"a\" 'b'\\"
SECOND_SERVER = """
LOCAL_DIR = {folder}
LOCK = {folder}/lock
RUN = {folder}/run
NETWORK_HOSTNAME = second.example
SEC_PASSWORD_DIRECTORY = {folder}/passwords.d
SEC_TOKEN_SYSTEM_DIRECTORY = {folder}/tokens.d
SHARED_PORT_PORT = 9620
NUM_CPUS = 4
MACHINE_RESOURCE_GPUs = GPU-b0, GPU-b1
include : {execute}
MACHINE_RESOURCE_INVENTORY_GPUs =
# Both servers are on one file system here, so FS would pass for a token.
SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS
"""
SLEEP = "cmd = /bin/sleep\nargs = 1d\nhold = true\n{}\nqueue\n"


class Lab:
    """The first machine, whose users are `bin` and `sys`."""

    def __init__(self, pool):
        self.pool, self.work = pool, pool.folder / "work"

    def attempt(self, user, *command, stdin=""):
        folder = self.pool.folder
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        settings = [f"NEGOTIATOR_HOME={folder}/home", f"XDG_STATE_HOME={self.work}/{user}"]
        shell = ["sh", "-c", f'PATH={folder}/opt/bin:$PATH exec "$@"', "sh"]
        words = [*become, "env", "-C", self.work, *settings, *shell, *command]
        return self.pool.attempt(*words, stdin=stdin)

    def run(self, user, *command, stdin=""):
        result = self.attempt(user, *command, stdin=stdin)
        assert result.status == 0, f"{command}: {result}\n{self.pool.log()[-3000:]}"
        return result.output

    def negotiator(self, user, *words):
        return self.run(user, "negotiator", *words)

    def refusal(self, user, *command, stdin=""):
        result = self.attempt(user, *command, stdin=stdin)
        assert result.status, command
        return result.errors

    def start_master(self, config):
        command = f"CONDOR_CONFIG={shlex.quote(str(config))} condor_master -f"
        self.pool.run("sh", "-c", f"{command} </dev/null >/dev/null 2>&1 &")

    def account(self):
        return json.loads(self.negotiator("root", "userprio", "vision.bin", "-json"))[0]

    def gpu_hours(self):
        history = json.loads(self.negotiator("root", "userprio", "--since", "1h", "--json"))
        return next(each["gpu_hours"] for each in history["accounts"] if each["name"] == "vision")

    def said(self, cluster):
        return [path.read_text() for path in sorted(self.work.glob(f"task-{cluster}_*.out"))]


@pytest.fixture(scope="module")
def lab():
    """A lab that has run one array on one machine, and has then followed the printed steps."""
    with real_pool("DAEMON_LIST = MASTER COLLECTOR SCHEDD\n") as pool:
        lab, folder = Lab(pool), pool.folder
        _install(lab, folder / "opt")
        _stop_htcondor(pool)
        (folder / "pool.yaml").write_text(POOL_YAML)
        (lab.work / "array.sh").write_text(ARRAY)
        (lab.work / "go").touch()
        lab.negotiator("root", "start", "--config", folder / "pool.yaml")
        lab.negotiator("bin", "submit", "--wait", "array.sh")
        lab.negotiator("root", "userprio", "-setprio", "vision.bin", 40)
        lab.negotiator("root", "userprio", "-setfactor", "vision.bin", 123)
        lab.before = lab.account() | {"gpu_hours": lab.gpu_hours()}
        (lab.work / "go").unlink()

        where = ["--config", folder / "pool.yaml", "--manager", "127.0.0.1"]
        lab.negotiator("root", "move", "config", folder / "moved", *where)
        quick = "POLLING_INTERVAL = 1\nPERIODIC_EXPR_INTERVAL = 1\n"
        manager = folder / "moved/central-manager.config"
        (folder / "extra.config").write_text(f"include : {manager}\n{quick}")
        lab.negotiator("root", "stop")
        lab.negotiator("root", "move", "accounts")
        lab.start_master(folder / "condor_config")
        pool.until(lambda: (folder / "passwords.d/POOL").exists())
        pool.run("condor_token_create", "-identity", "condor@127.0.0.1", "-token", "pool")
        _add_server(lab, folder / "second")
        servers = ["pool.example", "second.example"]
        status = ("condor_status", "-af", "Machine")
        pool.until(lambda: sorted(pool.attempt(*status).output.split()), servers, patience=90)
        pool.until(lambda: pool.negotiator() and pool.ads("condor_status", "-schedd"), patience=90)
        yield lab


def _install(lab, folder):
    """Install this checkout where every user can run it, which our own Python may not allow."""
    version = "python{}.{}".format(*sys.version_info)
    for python in (sys.executable, f"/usr/bin/{version}"):
        if lab.attempt("bin", python, "-c", f"open({NEGOTIATOR!r})").status == 0:
            break
    else:
        pytest.skip("other users can run no Python of this version, or cannot read this checkout")
    lab.pool.run(python, "-m", "venv", "--without-pip", folder)
    ours = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (folder / "lib" / version / "site-packages/ours.pth").write_text(ours)
    for program in map(Path, (NEGOTIATOR, DAEMON)):
        copy = Path(shutil.copy(program, folder / "bin"))
        copy.write_text(f"#!{folder}/bin/python\n{program.read_text()}")


def _stop_htcondor(pool):
    """Leave HTCondor as if it had just been installed."""
    pool.run("condor_off", "-master", "-fast")
    pool.until(lambda: "EXITING WITH STATUS" in pool.log("MasterLog"), patience=60)
    for name in ("spool/job_queue.log", "tokens.d/condor", "passwords.d/POOL"):
        (pool.folder / name).unlink()


def _add_server(lab, folder):
    first = folder.parent
    daemons = [folder / name for name in ("log", "spool", "execute", "lock", "run")]
    lab.pool.run("install", "-d", "-o", "daemon", *daemons)
    lab.pool.run("install", "-D", "-m", "600", first / "tokens.d/pool", folder / "tokens.d/pool")
    own = SECOND_SERVER.format(folder=folder, execute=first / "moved/execute.config")
    config = Path(folder, "condor_config")
    config.write_text(f"include : {first}/condor_config\nLOCAL_CONFIG_FILE =\n{own}")
    lab.start_master(config)


def test_the_same_array_runs_on_both_servers_within_the_quotas_and_the_accounts_go_on(lab):
    pool, before, moved = lab.pool, lab.before, lab.account()
    assert moved["PriorityFactor"] == 123
    assert moved["Priority"] == pytest.approx(before["Priority"], rel=0.01)
    assert moved["WeightedAccumulatedUsage"] == pytest.approx(before["WeightedAccumulatedUsage"])
    assert lab.gpu_hours() == pytest.approx(before["gpu_hours"]) != 0

    assert lab.negotiator("sys", "submit", "--parsable", "array.sh") == "2\n"
    pool.until(pool.running, {"students.sys": 1}, patience=60)
    pool.until(lambda: "ceiling" in lab.negotiator("sys", "why", "2"))
    pool.settles_at({"students.sys": 1})
    assert "only sys or an administrator" in lab.refusal("bin", "negotiator", "rm", "2")
    assert lab.negotiator("sys", "rm", "2") == "4 jobs removed.\n"

    assert lab.negotiator("bin", "submit", "--parsable", "array.sh", TEXT) == "3\n"
    pool.until(pool.running, {"vision.bin": 3}, patience=60)
    pool.until(lambda: "quota" in lab.negotiator("bin", "why", "3"))
    pool.settles_at({"vision.bin": 3})
    assert "$(Name)" not in pool.run("condor_q", "-allusers", "-af", "Arguments", "Environment")
    (lab.work / "go").touch()
    lab.negotiator("bin", "wait", "--timeout", 60, "3")
    said = [text.split(" ", 4) for text in lab.said(3)]
    assert [(words[0], words[1], words[4]) for words in said] == [
        ("3", str(index), f"{TEXT}\n") for index in (1, 2, 3, 4)
    ]
    assert Counter(words[3][:-1] for words in said).keys() == {"GPU-a", "GPU-b"}
    assert lab.negotiator("bin", "logs", "3_2") == lab.said(3)[1]
    ended = lab.negotiator("bin", "history", "3", "-af", "ProcId", "ExitCode").splitlines()
    assert sorted(ended) == ["1 0", "2 0", "3 0", "4 0"]
    assert lab.account()["WeightedAccumulatedUsage"] > before["WeightedAccumulatedUsage"]
    assert lab.gpu_hours() > before["gpu_hours"]


def test_htcondors_own_tools_get_round_neither_the_groups_nor_the_limits(lab):
    for line, cause in {
        '+AccountingGroup = "vision.sys"': "may not charge",
        "accounting_group = vision": "may not charge",
        "accounting_group_user = bin": "may not charge",
        '+AccountingGroup = "students.x1.sys"': "may not charge",
        '+AccountingGroup = "students.sys@elsewhere"': "may not charge",
        '+AccountingGroup = "vision.sys"\n+OwnGroups = "vision"': "may not charge",
        '+AccountingGroup = " students.sys"': "may not charge",
        '+AccountingGroup = "<none>.sys"': "may not charge",
        '+Queue = "other"': "the queues of this pool",
        '+Queue = "long"\nconcurrency_limits_expr = TARGET.Name': "takes no",
        "universe = local": "universes",
        "allowed_execute_duration = 3601": "at most 3600 seconds",
        "+_condor_RequestCpus = 3": "no _condor_RequestCpus",
        "+_condor_requestgpus = TARGET.GPUs": "no _condor_RequestGPUs",
        "request_gpus = TARGET.GPUs": "RequestGPUs must be a number",
    }.items():
        assert cause in lab.refusal("sys", "condor_submit", stdin=SLEEP.format(line))

    for line, account in {
        "": "students.sys",
        "nice_user = true": "nice-user.students.sys",
        '+AccountingGroup = Later ?: "students.sys"': "students.sys",
    }.items():
        job = lab.run("sys", "condor_submit", "-terse", stdin=SLEEP.format(line)).split()[0]
        lab.run("sys", "condor_qedit", job, "Later", '"vision.sys"')
        shown = lab.run("sys", "condor_q", job, "-af", "AccountingGroup", "AllowedExecuteDuration")
        assert shown.split() == [account, "3600"]
    # The negotiator would count no GPU for this, and a startd would give it two.
    varying = SLEEP.format("request_gpus = isUndefined(SubmitterUserPrio) ? 2 : 0")
    assert "RequestGPUs only once" in lab.attempt("sys", "condor_submit", stdin=varying).errors
    asked = lab.run("sys", "condor_q", "-constraint", "RequestGPUs > 0", "-af:r", "RequestGPUs")
    assert asked == "2\n"
    fixed = ["AllowedExecuteDuration", "RequestGPUs", "RequestMemory", "_condor_RequestCpus"]
    for edit in (["AccountingGroup", '"vision.sys"'], *([name, 9999] for name in fixed)):
        lab.refusal("sys", "condor_qedit", job, *edit)
        lab.refusal("sys", "condor_qedit", job.partition(".")[0], *edit)
    assert lab.negotiator("root", "rm", "sys") == "4 jobs removed.\n"

    (lab.work / "slot.ad").write_text("SlotWeight = 0\n")
    lab.refusal("sys", "condor_update_machine_ad", "slot.ad")

    anonymous = "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS=ANONYMOUS"
    unproven = [f"_CONDOR_SEC_CLIENT_{each}=NEVER" for each in ("AUTHENTICATION", "ENCRYPTION")]
    for settings in ([anonymous], [*unproven, "_CONDOR_SEC_CLIENT_INTEGRITY=NEVER"]):
        lab.refusal("sys", "env", *settings, "condor_status")


def test_commands_and_submit_files_are_steered_as_on_one_machine(lab):
    def submit(*words):
        return lab.negotiator("bin", "submit", "--pool", "127.0.0.1", "--parsable", *words).strip()

    overdue = submit("--time", "2s", "--name", "$(Cluster)", "--", "sleep", "1d")
    (lab.work / "echo.sub").write_text("cmd = /bin/echo\nargs = $(word)\noutput = said\nqueue\n")
    held = submit("--hold", "-P", "a b", "echo.sub", "word=hello")
    assert lab.negotiator("bin", "q", held, "-af", "ProjectName") == "a b\n"
    assert f"{held}.0" in lab.negotiator("bin", "q", "--hold")
    assert lab.negotiator("bin", "release", held) == "1 job released.\n"
    lab.negotiator("bin", "wait", "--timeout", 60, held)
    assert lab.negotiator("bin", "logs", held) == "hello\n"
    assert lab.attempt("bin", "negotiator", "wait", "--timeout", 60, overdue).status == 124
    assert lab.negotiator("bin", "history", overdue, "-af", "JobBatchName") == "$(Cluster)\n"
    assert lab.attempt("bin", "negotiator", "submit", "--wait", "--wrap", "exit 7").status == 7

    # A schedd would start the second of these on the room that the next job is matched with.
    limited = submit("-q", "long", "--count", 2, "--", "sleep", "1d")
    lab.pool.until(lab.pool.running, {"vision.bin": 1})
    lab.negotiator("root", "slurm-commands", lab.pool.folder / "opt/bin")
    options = ["--wait", "-n2", "--nodelist=second", "--wrap"]
    steps = lab.run("bin", "sbatch", "--parsable", *options, "srun -l echo a").strip()
    assert sorted((lab.work / f"slurm-{steps}.out").read_text().splitlines()) == ["0: a", "1: a"]
    assert lab.negotiator("bin", "q", limited, "-af", "JobStatus").split() == ["2", "1"]
    lab.negotiator("bin", "rm", limited)
    states = lab.run("bin", "sacct", "-nXP", "-o", "State", "-j", f"{overdue},{steps}")
    assert states.split() == ["TIMEOUT", "COMPLETED"]
    for line in ("#BSUB -n 2", "#PBS -l select=2:ncpus=1 -l wd"):
        (lab.work / "parts.sh").write_text(f"{line}\necho $LSB_DJOB_NUMPROC\n")
        parts = submit("--wait", "parts.sh")
        assert lab.negotiator("bin", "logs", parts) == "2\n"
    assert "at most 4" in lab.refusal("bin", "negotiator", "submit", "-n", 5, "--", "true")
    assert "second" in lab.run("bin", "sinfo", "-N")
    assert "has moved to HTCondor" in lab.refusal("bin", "salloc", "true")

    never = submit("--cpus", 64, "--", "true")
    assert lab.negotiator("bin", "hold", never, "--reason", 'a "b"') == "1 job held.\n"
    assert "a 'b'" in lab.negotiator("bin", "why", never)
    assert "no cluster 999" in lab.refusal("bin", "negotiator", "wait", 999)
    assert "--after" in lab.refusal("bin", "negotiator", "submit", "--after", never, "--", "true")
    assert "has moved to HTCondor" in lab.refusal("root", "negotiator", "start")
    assert lab.run("bin", "squeue", "-h", "-o", "%i %T") == f"{never} PENDING\n"
    lab.run("bin", "scancel", never)
    lab.pool.until(lab.pool.jobs, [])


def test_a_dry_run_packs_and_refuses_as_a_submission_does(lab):
    ad = lab.negotiator("bin", "submit", "--dry-run", "-n", 2, "--", "true")
    assert "RequestCpus = 2" in ad.splitlines()
    wide = ["-n", "99", "--", "true"]
    refusal = lab.refusal("bin", "negotiator", "submit", *wide)
    assert lab.refusal("bin", "negotiator", "submit", "--dry-run", *wide) == refusal


def test_without_the_pools_files_the_daemon_tells_its_groups(lab):
    away = ["env", "-u", "CONDOR_CONFIG", "negotiator", "cycle", "--pool", "127.0.0.1", "--json"]
    result = lab.attempt("bin", *away)
    assert "name a copy with --config" in result.errors
    assert {"vision", "students"} <= set(json.loads(result.output)["groups"])
