"""The package as a stranger gets it: a wheel built from the sdist, in an empty environment."""

import shutil
import subprocess
import sys

import pytest

from tests.support.manual import ROOT, follow

pytestmark = pytest.mark.wheel


def run(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(ROOT / "negotiator", folder / "negotiator")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    run(sys.executable, "-m", "build", cwd=folder)
    (wheel,) = folder.glob("dist/*.whl")
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", "-c", ROOT / "constraints.txt", wheel, cwd=folder)
    return folder / "venv"


def test_every_file_of_the_package_is_installed(venv):
    def files(package):
        found = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(package) for path in found}

    (installed,) = venv.glob("lib/python*/site-packages/negotiator")
    assert files(installed) == files(ROOT / "negotiator")


def test_the_demo_runs(venv, tmp_path):
    assert "Physics runs 3 jobs" in run(venv / "bin/negotiator", "demo", cwd=tmp_path)


def test_the_first_steps_work(venv, tmp_path):
    assert "\nhello\n" in follow("docs/first-steps.md", venv / "bin", tmp_path)
