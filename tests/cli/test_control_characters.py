"""What users write cannot move the cursor, or forge a line or a row, in a pipe or a file."""

import json
import logging
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.forms import parse_ads
from negotiator.expr.values import from_bytes, to_bytes
from negotiator.reports.ad_text import json_text, long_text, xml_text
from negotiator.service.log_format import LogFormat
from negotiator.submit.arguments import arguments_of
from negotiator.submit.submission import Cluster, literal
from tests.support.local_fixtures import pool  # noqa: F401
from tests.support.saved_pools import FITS_NOWHERE, Pool, run

NASTY = "a\x1b[2J\x1b]0;t\x07\rFORGED\nFORGED\x85FORGED\u2028FORGED\x0b\b\x7f\x9b\udc9b\u202e\tz"
OBEYED = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\udc80-\udc9f\u2028\u2029\u202e]")
FORMS = ["", "-long", "-json", "-xml"]
STYLES = ["", ":t", ":h", ":V", ":r", ":lng", ":h,"]
TEXTS = st.binary().map(from_bytes) | st.text('\x1b\n\r\t\x85\u2028"\\aé\udce9\udc9b')


def assert_text(data):
    text = from_bytes(data)
    assert not OBEYED.search(text)
    assert not re.search(r"^\s*FORGED", text, re.M)
    return text


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    own = dict.fromkeys(["Owner", "Cmd", "Args", "JobBatchName", "ConcurrencyLimits"], NASTY)
    own |= {"Listed": [NASTY, {NASTY: NASTY}], NASTY: 1, "GlobalJobId": f"{NASTY}#1.0#1"}
    made = Pool("CONCURRENCY_LIMIT_DEFAULT = 1").slots(2, Machine=NASTY, Arch=NASTY)
    made.slots(1, Name=NASTY).running(NASTY, 1).idle(NASTY, 4, **own)
    made.idle(NASTY, 1, JobStatus=5, HoldReason=NASTY).idle(NASTY, 1, Requirements=FITS_NOWHERE)
    made.account(f"{NASTY}@example", Priority=5.0)
    for name, ads in (("slots", made._slots), ("jobs", made._jobs), ("accounting", made._accounts)):
        (folder / f"{name}.ads").write_text(json.dumps(ads, default=lambda e: f"/Expr({e})/"))
    (folder / "condor_config").write_text(made.config)
    return folder


@pytest.mark.parametrize(
    "line",
    [
        *(f"{report} {form}" for report in ("q", "status", "userprio") for form in FORMS),
        *(f"q -af{style} Owner Listed" for style in STYLES),
        *(f"q {view}" for view in ("-nobatch", "-run", "-hold")),
        *(f"status {view}" for view in ("-compact", "-total", "-submitters")),
        *(f"why {job} {form}" for job in ("1.0", "2.0", "2.3", "3", "4") for form in ("", "-json")),
        "hosts",
        "hosts -json",
        "userprio -all -flat",
        "whatif --set CONCURRENCY_LIMIT_DEFAULT=9 --all",
    ],
)
def test_a_report_on_a_saved_pool(saved, line):
    assert "FORGED" in assert_text(run(*line.split(), "--from", saved).output_bytes)


@pytest.mark.parametrize("words", [["--all"], ["--json", "--why"]])
def test_a_cycle(saved, words):
    assert "FORGED" in assert_text(run("cycle", saved, *words).output_bytes)


def test_a_field_of_autoformat_is_one_field(saved):
    rows = run("q", 2, "--from", saved, "-af:t", "Owner", "Args", "Listed").stdout.splitlines()
    assert [len(row.split("\t")) for row in rows] == [3] * 4


def test_the_reports_and_the_log_of_a_running_pool(pool):  # noqa: F811
    pool.start("START = false")
    raw = {"Raw": f'"{NASTY}"', "Spaced": "1 +\nFORGED /* \x1b */", "Cmd": literal(NASTY)}
    pool.client.submit([Cluster(pool.client.new_cluster(), raw, [{}, {}])])
    pool.run("submit", "--name", NASTY.replace("\n", ""), "--", "echo", NASTY)
    pool.run("hold", "1.0", "--reason", NASTY)
    pool.run("rm", "1.1", "--reason", NASTY)
    listings = [*FORMS, *(f"-af{style} Raw Spaced Cmd" for style in STYLES)]
    lines = [f"{report} {form}" for report in ("q", "history") for form in listings]
    for line in [*lines, "q -hold", "q -nobatch", "why 1.0"]:
        assert "FORGED" in assert_text(pool.run(*line.split()).output_bytes), line
    (ad,) = parse_ads(from_bytes(pool.run("q", "1.0", "-long").stdout_bytes))
    assert ad.string("raw") == ad.string("holdreason") == NASTY
    assert_text(pool.home.log.read_bytes())
    pool.run("snapshot", "saved")
    first, _ = parse_ads(assert_text((pool.folder / "saved" / "jobs.ads").read_bytes()))
    assert first.string("raw") == NASTY


def test_a_dry_run_reads_back():
    printed = run("submit", "--dry-run", "--", "echo", NASTY).stdout_bytes
    (ad,) = parse_ads(assert_text(printed))
    assert list(arguments_of(ad)) == [NASTY]


@pytest.mark.parametrize(
    ("words", "status"),
    [(["q", "--from", NASTY], 1), (["why", NASTY, "--from", "."], 2), (["q", f"--{NASTY}"], 2)],
)
def test_an_error(words, status):
    assert "FORGED" in assert_text(run(*words, status=status).stderr_bytes)


def test_an_error_may_still_point_at_a_place():
    error = run("submit", "--dry-run", "-R", "span[\x1b", "--", "true", status=1).stderr
    assert re.fullmatch(r"Error: .*\n  span\[ \n +\^\n", error)


def test_a_value():
    assert "FORGED" in assert_text(run("eval", '{"\\033\\rFORGED\\302\\205"}').output_bytes)


def test_an_exception_in_the_log():
    record = logging.makeLogRecord({"msg": NASTY, "exc_info": (OSError, OSError(NASTY), None)})
    assert "OSError" in assert_text(to_bytes(LogFormat().format(record)))


@pytest.mark.parametrize("write", [long_text, json_text, xml_text])
@given(text=TEXTS.filter(lambda text: "\0" not in text))
@example(text=NASTY)
@example(text="\x1b" + "x" * 200_000 + "\\\a")
def test_a_form_reads_back_exactly(write, text):
    written = to_bytes(write([ClassAd({"A": text, "B": [text, 1], "C": {"D": text}})]))
    (ad,) = parse_ads(assert_text(written))
    values = [ad.string("A"), ad.eval("A"), ad.eval("B")[0], ad.eval("C").eval("D")]
    assert list(map(to_bytes, values)) == [to_bytes(text)] * 4


def test_a_malformed_expression_stays_on_its_line():
    ad = ClassAd.wrap({"a": Attribute("A", f"(({NASTY}")})
    assert assert_text(to_bytes(long_text([ad]))).count("\n") == 2


@pytest.mark.parametrize("form", [["-af", "Owner"], ["-long"]])
def test_a_program_gets_the_very_bytes_of_an_ordinary_name(tmp_path, form):
    name = b"Jos\xe9 " + "物\u3000理\xa0\u200d".encode()
    (tmp_path / "jobs.ads").write_bytes(b'ClusterId = 1\nProcId = 0\nOwner = "%s"\n' % name)
    assert name in run("q", "--jobs", tmp_path / "jobs.ads", *form).stdout_bytes
