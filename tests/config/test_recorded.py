"""Cases whose answers `condor_config_val -subsystem NEGOTIATOR` gave."""

import json
from pathlib import Path

import pytest

from negotiator.config.load import read_knobs
from negotiator.errors import NegotiatorError

HERE = Path(__file__).parent
CASES = [json.loads(line) for line in (HERE / "recorded.jsonl").read_text().splitlines()]

#: Where HTCondor's answer is an accident, and we give what the file's author meant.
DEPARTURES = {
    "A = last \\": {"A": "last "},
    "\ufeffA = 1\nB = 2\n": {"A": "1", "B": "2"},
}


def answers(case, folder, names):
    for name, text in case["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.replace("@DIR@", str(folder)).encode())
    # A quirk is what 23.9.6 does, and a later release may not.
    overrides = {"CONDOR_VERSION": "23.9.6"} if case.get("quirk") else {}
    main, environ = folder / case["main"], case.get("env", {})
    knobs, _ = read_knobs(main, allow_commands=True, environ=environ, overrides=overrides)
    values = {name: knobs.macros.get(name) for name in names or knobs.names()}
    return {name: text and text.replace(str(folder), "@DIR@") for name, text in values.items()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["topic"])
def test_agrees_with_htcondor(case, folder):
    expected = case.get("expect")
    if case.get("quirk"):
        expected = DEPARTURES.get(case["files"][case["main"]], expected)
    if expected is None:
        with pytest.raises(NegotiatorError) as caught:
            answers(case, folder, None)
        assert caught.value.location.line
    else:
        assert answers(case, folder, expected) == expected


#: Each is the text after `PRELUDE`, and 23.9.6's answer for `A`: false where it refused the file.
CORNERS = [json.loads(line) for line in (HERE / "corners.jsonl").read_text().splitlines()]
PRELUDE = (
    'X = 3\nY = $(X) + 1\nW = some words\nN =\nL = a, b ,c\nQ = "q s"\n'
    "R = 2.75\nZ = $(N)\nT = true\n"
)


@pytest.mark.parametrize(("text", "expected"), CORNERS, ids=range(len(CORNERS)))
def test_agrees_with_htcondor_in_corners(text, expected, folder):
    case = {"files": {"c": PRELUDE + text}, "main": "c", "env": {"S": "north", "E": ""}}
    if expected is False:
        with pytest.raises(NegotiatorError):
            answers(case, folder, ["A"])
    else:
        assert answers(case, folder, ["A"]) == {"A": expected}
