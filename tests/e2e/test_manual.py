import re
import sys
from pathlib import Path

import pytest

from tests.support.manual import ROOT, examples, follow

PAGES = [
    "README.md",
    "CHANGELOG.md",
    *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md"))),
]
PROGRAMS = Path(sys.executable).parent


def test_the_readmes_examples_run(tmp_path):
    shown = follow("README.md", PROGRAMS, tmp_path)
    assert "the job has 65,536, and the nearest slot has" in shown
    assert "\nhello\n" in shown
    assert "physics.hep" in (tmp_path / "pool.html").read_text()


def test_the_first_steps_do_what_they_say(tmp_path):
    shown = follow("docs/first-steps.md", PROGRAMS, tmp_path)
    assert "\nhello\n" in shown
    assert re.search(r"Job 1\.2 .* is idle.*\n +group_quota .*physics: 2 of 2", shown)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python")])
def test_the_assertions_in_a_pages_python_hold(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec("".join(examples(page, "python")), {})


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = ROOT / page
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
