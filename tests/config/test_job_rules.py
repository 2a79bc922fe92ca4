"""The settings by which an administrator steers the jobs of one machine."""

import pytest
from click.testing import CliRunner

from negotiator.cli.main import main
from negotiator.config.configuration import Configuration
from negotiator.config.export import write_config
from negotiator.config.load import load_config
from negotiator.errors import NegotiatorError


@pytest.fixture
def written(tmp_path):
    def write(text, name="pool.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_a_queue_has_the_pools_limits_unless_it_sets_its_own(written, tmp_path):
    path = written("""
        settings: {DEFAULT_JOB_TIME: 4h, MAX_JOB_TIME: 1d, MAX_JOB_MEMORY: 2G, MAX_JOBS_RUNNING: 3}
        queues: {short: {max_time: 30m}, large: {default_memory: 4G, max_memory: 8G}}
        """)
    loaded = load_config(path, environ={}).as_schedd()
    sent = Configuration.from_json(loaded.to_json())
    for each in (loaded, sent, load_config(write_config(loaded, tmp_path), environ={})):
        short, large = (queue.job_limits for queue in each.policy.queues)
        assert short == ((1800, 1800), (None, 2048))
        assert large == ((14400, 86400), (4096, 8192))
        assert [limit.caps for limit in each.policy.limits] == [{"jobs": 3}]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("settings: {MAX_JOB_TIME: 60}", ":1:.*MAX_JOB_TIME: 60 is not a period"),
        ("settings: {MAX_JOB_MEMORY: 0}", "must be more than 0"),
        ("queues: {a: {default_time: 2h, max_time: 1h}}", "a.default_time: it is more than"),
        ("queues: {a: {max_memory: lots}}", "a.max_memory: 'lots' is not a size"),
        ("settings: {SYSTEM_PERIODIC_HOLD: 'JobStatus =='}", "SYSTEM_PERIODIC_HOLD"),
    ],
)
def test_a_bad_limit_is_refused_where_it_stands(written, text, error):
    with pytest.raises(NegotiatorError, match=error):
        _ = load_config(written(text), environ={}).machine


def test_settings_that_do_nothing_here_are_named(written):
    idle = ["SUBMIT_ATTRS", "APPEND_RANK", "USER_JOB_WRAPPER", "SYSTEM_PERIODIC_HOLD_x"]
    text = "".join(f"{knob} = 1\n" for knob in [*idle, "SYSTEM_PERIODIC_HOLD", "SCHEDD_LOG"])
    assert list(load_config(written(text, "condor_config"), environ={}).ignored) == idle
    path = written("settings: {DefMemPerCPU: 4, Cores: 4, NUM_CPUS: $(Cores)}")
    assert load_config(path, environ={}).ignored == {"DefMemPerCPU": "nothing reads it"}


def test_check_warns_of_a_unix_group_that_does_not_exist_and_get_tells_our_defaults(written):
    path = str(written('groups: {v: {quota: 50%, members: ["@no-such-group", "@root"]}}'))
    checked = CliRunner().invoke(main, ["config", "check", "--config", path])
    assert "no Unix group no-such-group" in checked.stderr
    assert checked.stdout.endswith("1 warning.\n")
    got = CliRunner().invoke(main, ["config", "get", "KILLING_TIMEOUT", "--config", path])
    assert got.stdout == "10\n"
