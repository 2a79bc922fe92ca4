"""Scanning gives the ads that the plain readers give, or declines."""

import random
from contextlib import suppress

import pytest

from negotiator.errors import NegotiatorError
from negotiator.expr.forms import read_ads
from negotiator.htcondor.wire import scan as wire_scan
from negotiator.htcondor.wire.values import MessageReader, MessageWriter, in_full
from negotiator.lazy_ads import lines
from negotiator.lazy_ads.lines import Irregular
from negotiator.pools.saved import scan as file_scan
from negotiator.pools.saved.scan import scan_slots

LINES = [
    *["A = 1", "a = 2", "A = 10", "Ab = A + B", "B =  !A", 'B = "é"', 'B = ""', "b_1 = 1 +"],
    *["TotalCpus = 1", "TotxxCpus = 2", "_x = 5 ", "C = x = y", f'C = "{"x" * 253}"'],
    *[f'C = "{"y" * 600}"', f"{'n' * 56} = 1"],
]
DAMAGE = [b"", b"\0", b"\xff", b"=", b"\1", b" ", b"\n", b"\n\n", b"\r", b"#", b"-", b"7", b"\t"]


@pytest.fixture(params=[False, True], ids=["whole", "in-small-pieces"])
def rng(request, monkeypatch):
    if request.param:
        for module in (file_scan, wire_scan):
            monkeypatch.setattr(module, "BYTES_AT_ONCE", 700)
        monkeypatch.setattr(lines, "_LINES_AT_ONCE", 2)
        monkeypatch.setattr(lines, "_FEW_HASHES", 2)
    return random.Random(5)


def some_ads(rng, extra=()):
    return [
        [f'Name = "s{n}"', "Requirements = true", *rng.choices([*LINES, *extra], k=4)]
        for n in range(rng.randint(1, 4))
    ]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2])):
        start = rng.choice([rng.randrange(len(data)), rng.randrange(60), len(data) - 1])
        data[start : start + rng.randint(0, 2)] = rng.choice(DAMAGE)
    return bytes(data)


def texts(rows, names=None):
    return [
        {key: (a.name, a.text.strip()) for key, a in row.items() if not names or key in names}
        for row in rows
    ]


def check(lazy, rows, rng):
    names = set(rng.sample(["a", "b", "c", "totalcpus", "_x", "absent", "é"], 2))
    lazy.load(names)
    assert texts(lazy.rows, names) == texts(rows, names)
    lazy.load_all()
    assert texts(lazy.rows) == texts(rows)


def test_a_file(rng, tmp_path):
    path, taken = tmp_path / "slots.ads", 0
    for _ in range(300):
        text = "\n".join("".join(f"{line}\n" for line in ad) for ad in some_ads(rng))
        path.write_bytes(damaged(text.encode(), rng))
        if lazy := scan_slots(path):
            check(lazy, [ad.attributes for ad in read_ads(path)], rng)
            taken += 1
    assert 100 < taken < 250


def test_a_collectors_reply(rng):
    taken = 0
    for secrets in [False, True] * 200:
        ads = some_ads(rng, rng.choice([(), (), ['ClaimId = "#"'], ['_Condor_PrivX = "#"']]))
        values = [value for ad in ads for value in (1, len(ad), *ad, "", "")]
        data = damaged(MessageWriter(encrypted=True).message([*values, 0]), rng)
        with suppress(Irregular):
            lazy, scanned = wire_scan.scan_reply(data, secrets=secrets)
            reply, rows = MessageReader([data], encrypted=True), []
            while reply.integer():
                rows.append(reply.ad(secrets=secrets).attributes)
            if not secrets:
                assert texts(in_full(ad).attributes for ad in scanned) == texts(rows)
            check(lazy, rows, rng)
            taken += 1
    assert 50 < taken < 300


@pytest.mark.parametrize("data", [b"", bytes(8), (1).to_bytes(8) + bytes(40), b"abc\0" * 9])
def test_a_reply_without_lines_is_left_to_the_plain_reader(data):
    with pytest.raises(Irregular):
        wire_scan.scan_reply(data, secrets=False)


def slots_with(tmp_path, *more):
    path = tmp_path / "slots.ads"
    path.write_text("".join(f"{line}\n" for line in ['Name = "a"', "Requirements = true", *more]))
    return path


@pytest.mark.parametrize(
    ("more", "is_read"),
    [
        ("Rank = 0", False),
        ("Rank = Near\nNear = [ a = TARGET.Far ].a", True),
        ('Rank = eval(strcat("F", "ar"))', True),
        ("Target = [ a = 1 ]", True),
        ('MachineResources = "Cpus, Far"', True),
        ('MachineResources = strcat("F", "ar")', True),
    ],
)
def test_a_line_is_read_only_if_something_leads_to_it(tmp_path, more, is_read):
    [row] = scan_slots(slots_with(tmp_path, "Far = 1", more)).rows
    assert ("far" in row) is is_read


@pytest.mark.parametrize("line", ['NAME = "b"', "1x = 2", "a b = 1", "Far = ", "Far =  ", "Far"])
def test_an_error_in_a_line_that_nobody_reads_still_reaches_the_plain_reader(tmp_path, line):
    path = slots_with(tmp_path, line)
    assert scan_slots(path) is None
    with pytest.raises(NegotiatorError, match=r"slots\.ads:3"):
        list(read_ads(path))
