import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.parser import parse
from negotiator.submit import clusters
from negotiator.submit.arguments import arguments_of, join_words, split_words
from negotiator.submit.description import Description
from negotiator.submit.matched import fill_in
from negotiator.submit.scripts.variables import environment_of
from negotiator.submit.submit_file import from_submit_file
from tests.submit.support import SLEEP, context_in, jobs_of, submitted, texts_of, write


def jobs(text, folder):
    return jobs_of(submitted(SLEEP + text, folder))


def test_identical_jobs_are_one_ad_and_their_differences(tmp_path):
    [cluster] = submitted(SLEEP + "output = o.$(Process)\nlog = l\nqueue 3", tmp_path).clusters
    assert cluster.jobs == [{}, {"Out": '"o.1"'}, {"Out": '"o.2"'}]
    assert cluster.ad["UserLog"] == f'"{tmp_path}/l"'


def test_a_job_never_inherits_from_the_first_of_its_cluster(tmp_path):
    """HTCondor's does, wherever a command has become empty or has changed its syntax."""
    _, second, third = jobs(
        'arguments = "a"\nenvironment = "A=1"\naccounting_group = g\nrequest_cpus = 2\nqueue\n'
        'arguments = b\nenvironment = "B=1"\naccounting_group =\nrequest_cpus =\nqueue\n'
        "arguments =\nqueue",
        tmp_path,
    )
    assert (arguments_of(second), arguments_of(third)) == (["b"], [])
    assert "A" not in environment_of(second)
    assert (second.string("AccountingGroup"), second["RequestCpus"]) == (None, 1)


def test_a_short_row_leaves_its_last_variables_empty_and_a_blank_one_makes_no_job(tmp_path):
    write(tmp_path / "rows", "a, b c\n\nd\n")
    made = jobs("arguments = [$(x)] [$(y)]\nqueue x,y from rows", tmp_path)
    assert [job["Args"] for job in made] == ["[a] [b c]", "[d] []"]


def test_a_pattern_may_begin_with_a_set_of_characters(tmp_path):
    for name in ("a1", "b1", "c1"):
        write(tmp_path / name, "")
    assert [job["Args"] for job in jobs("queue args matching [ab]*", tmp_path)] == ["a1", "b1"]


def test_random_macros_are_drawn_for_each_job(tmp_path):
    made = jobs("seed = $RANDOM_INTEGER(0,1000000)\narguments = $(seed)\nqueue 9", tmp_path)
    assert len({job["Args"] for job in made}) > 1


def test_requirements_follow_a_request_that_differs_between_jobs(tmp_path):
    made = jobs("queue request_gpus in (0, 2)", tmp_path)
    assert ["TARGET.GPUs" in texts_of(job)["requirements"] for job in made] == [False, True]


def test_only_memory_that_was_asked_for_is_a_limit(tmp_path):
    assert jobs("request_memory = 1G\nqueue", tmp_path)[0].number("MemoryLimit") == 1024
    assert "MemoryLimit" not in jobs("queue", tmp_path)[0]


@pytest.mark.parametrize(
    ("commands", "completions", "code", "leaves"),
    [
        ("max_retries = 2", 1, 0, True),
        ("max_retries = 2", 2, 1, False),
        ("max_retries = 2", 3, 1, True),
        ("success_exit_code = 4", 1, 0, False),
        ("success_exit_code = 4", 1, 4, True),
        ("retry_until = 9", 1, 9, True),
        ("retry_until = ExitCode > 5 ? true : false", 1, 0, True),
        ("max_retries = 2\non_exit_remove = ExitCode == 7", 1, 7, True),
    ],
)
def test_retries_decide_when_a_job_leaves(commands, completions, code, leaves, tmp_path):
    [job] = jobs(f"{commands}\nqueue", tmp_path)
    ended = job.overlay({"NumJobCompletions": completions, "ExitCode": code})
    assert ended.eval("OnExitRemove") is leaves


def test_shell_runs_its_text_as_one_script(tmp_path):
    [job] = jobs_of(submitted('shell = echo "it\'s" $(Process) > out\nqueue', tmp_path))
    assert [job["Cmd"], *arguments_of(job)] == ["/bin/sh", "-c", 'echo "it\'s" 0 > out']


def test_the_slot_fills_in_double_dollar_references(tmp_path):
    [job] = jobs("arguments = $$(Memory) $$([TARGET.Cpus*2]) $$(Rack:none)\nqueue", tmp_path)
    assert arguments_of(fill_in(job, ClassAd({"Memory": 5, "Cpus": 2}))) == ["5", "4", "none"]
    with pytest.raises(NegotiatorError, match=r"\$\$\(Memory\) has no value on s"):
        fill_in(job, ClassAd({"Name": "s"}))


def test_a_queues_defaults_reach_a_submit_file(tmp_path):
    pool = "hosts: [{name: h, cpus: 2, memory: 1GB, features: [fast]}]\n"
    context = context_in(tmp_path, pool + "queues: {quick: {default: true, features: [fast]}}")
    [job] = jobs_of(from_submit_file(SLEEP + "queue", "job.sub", context))
    assert job["Queue"] == "quick"
    assert "fast" in texts_of(job)["requirements"]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("prioroty = 1\nqueue", "job.sub:2: prioroty is neither a command nor"),
        ("request_cpu = 4\nqueue", "(did you mean request_cpus?)"),
        ("request_memroy = 100\nqueue", "(did you mean request_memory?)"),
        ('request_memory = "2G"\nqueue', "job.sub:2: request_memory is text"),
        ("output = o # results\nqueue", "job.sub:2: '# results' is part of the value"),
        ("outptu = o\nqueue", "(did you mean output?)"),
        ("cmd = /bin/true\nqueue", "job.sub:2: cmd has no effect"),
        ("queue\narguments = 1", "job.sub:3: what follows the last queue statement has no effect"),
        ("gpus_minimum_memory = 4G\nqueue", "has no effect without request_gpus"),
        ("queue matching *.none", "*.none matches nothing"),
        ("queue 0", "job.sub:2: the queue statement makes no job"),
    ],
)
def test_nothing_is_dropped_silently(text, warning, tmp_path):
    assert warning in "\n".join(submitted(SLEEP + text, tmp_path).warnings)


DOUBLING = "m0 = xx\n" + "".join(f"m{n + 1} = $(m{n})$(m{n})\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "job.sub: there is no queue statement"),
        ("request_memory = -5\nqueue", "job.sub:2: request_memory: '-5': the amount is negative"),
        ("request_memory = 1,5G\nqueue", "expected a size such as 512M or 1.5G"),
        ("queue v in (\na\n) b", "job.sub:2: queue: 'b' follows the ) that ends the list"),
        (f"queue v in {'a ' * 1_000_001}", "the list passes the limit of 1,000,000 items"),
        ("getenv = yes\nqueue", "expected true, false or the names of variables"),
        ("requirements = a) || (b\nqueue", "job.sub:2: requirements: "),
        ("+Tag = two words\nqueue", "text needs double quotes"),
        ('+Queue = "none"\nqueue', "there is no queue none"),
        ("queue v in [::-1] (a b)", "is not a slice"),
        ("a = $(b)\nb = $(a)\narguments = $(a)\nqueue", "in a circle"),
        ("queue 1000000000", "job.sub:2: the submission passes the limit of 1,000,000 jobs"),
        ("queue 1e300", "the limit of 1,000,000 jobs"),
        ("queue 600000\nqueue 300000 in (a b)", "job.sub:3: the submission passes the limit"),
        (DOUBLING + "arguments = $(m60)\nqueue", "passes the limit"),
        (DOUBLING + "queue\narguments = $(m18)\nqueue 1000", "the limit of 96 MiB"),
        (f"rank = {'(' * 100_000}1{')' * 100_000}\nqueue", "limit"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_refusal_says_where_and_why(text, message, tmp_path):
    with pytest.raises(NegotiatorError) as refusal:
        submitted(SLEEP + text, tmp_path)
    assert message in str(refusal.value)


def test_clusters_have_a_limit_even_with_no_pool(tmp_path, monkeypatch):
    monkeypatch.setattr("negotiator.submit.submission.MAX_CLUSTERS_PER_SUBMISSION", 2)
    two = f"{SLEEP}queue\nexecutable = /bin/true\nqueue\n"
    assert len(submitted(two, tmp_path).clusters) == 2
    with pytest.raises(NegotiatorError, match="at most 2 clusters"):
        submitted(f"{two}{SLEEP}queue", tmp_path)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("#!/bin/sh\r\ntrue\r\n", "Windows line ends"),
        ("#SBATCH -c 2\r\ntrue\r\n", "Windows line ends"),
        ("\ufeff#!/bin/sh\ntrue\n", "a byte-order mark"),
    ],
)
def test_a_script_that_windows_saved_is_refused_by_its_cause(script, cause, tmp_path):
    write(tmp_path / "run.sh", script)
    with pytest.raises(NegotiatorError, match=cause):
        submitted("executable = run.sh\nqueue", tmp_path)


@given(st.lists(st.text("ab '\"\t\n\\é", max_size=6)))
def test_any_words_survive_the_new_syntax(words):
    assert split_words(join_words(words)) == words


COMMANDS = st.sampled_from(
    "arguments output environment request_cpus request_gpus request_memory require_gpus priority "  # noqa: SIM905
    "accounting_group hold log v +Tag +RequestCpus +JobPrio +out initialdir universe rank queue "
    "concurrency_limits retry_until getenv request_x1 kill_sig shell".split()
)
REFERENCES = ["$(Process)", "$(v)", "$(Step)", "$(Item)", "$(v:1)", "$INT(Row)", "1", "2", ""]
JUNK = [*"\"'()[]$%,=:;\\ \0é-.", "$(", "$(DOLLAR)", " in ", " matching ", "1e999", "G", "\n"]


def files(pieces):
    values = st.lists(st.sampled_from(pieces), max_size=4).map("".join)
    lines = st.builds(lambda c, v: f"{c} {v}" if c == "queue" else f"{c} = {v}", COMMANDS, values)
    return st.lists(lines, max_size=4).map(lambda made: SLEEP + "\n".join(made))


def outcome(text, folder):
    try:
        made = [texts_of(job) for job in jobs_of(submitted(text, folder))]
    except NegotiatorError as error:
        return error.cause
    for job in made:
        del job["qdate"], job["enteredcurrentstatus"]
    return made


@settings(max_examples=150)
@given(files(REFERENCES).filter(lambda text: "queue" not in text))
def test_running_constant_steps_once_changes_no_job(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    text += "\nqueue 2 Item, v from (\n 0 3\n 1\n $(Step) 2\n)"
    quick = outcome(text, folder)

    def one_at_a_time(builder, cluster, statement):
        for _ in builder._each_job(statement, cluster):
            own = builder._run(builder._steps(statement.variables), {})
            whole = builder._whole(own)
            if not cluster.jobs:
                cluster.ad.update(whole)
            cluster.jobs.append(clusters._differences(whole, cluster.ad))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clusters.ClusterBuilder, "_add_jobs", one_at_a_time)
        patch.setattr(Description, "_format_string", lambda description, name: None)
        assert outcome(text, folder) == quick


@settings(max_examples=300)
@given(files([*REFERENCES, *JUNK]))
def test_junk_gives_jobs_whose_ads_parse_or_our_own_error(tmp_path_factory, text):
    made = outcome(text + "\nqueue", tmp_path_factory.getbasetemp())
    for job in made[:3] if isinstance(made, list) else ():
        assert all(parse(text, old=True) for text in job.values())
