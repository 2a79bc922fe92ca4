import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from negotiator.service.local import home

pytest_plugins = [
    "tests.support.gpus",
    "tests.support.htcondor_files",
    "tests.support.htcondor_fixtures",
    "tests.support.local_fixtures",
    "tests.support.web_fixtures",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def no_shared_pool(tmp_path_factory):
    """The machine that runs the tests may have a shared pool, which they must not see."""
    folder = tmp_path_factory.mktemp("shared") / "negotiator"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(home, "SHARED_HOME", folder)
        patch.setenv("STAND_IN_SHARED_HOME", str(folder))
        patch.setenv(
            "PYTHONPATH", str(Path(__file__).parent / "support" / "stand_in"), prepend=os.pathsep
        )
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Spell out the bytes of a captured log that are not UTF-8, which xdist cannot pass on."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report
