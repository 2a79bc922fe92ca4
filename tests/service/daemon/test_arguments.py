"""`negotiator-daemon` started by hand, with the options that every HTCondor daemon takes."""

import signal
import subprocess
import sys
from pathlib import Path

from tests.support.htcondor_peers import eventually

DAEMON = Path(sys.executable).with_name("negotiator-daemon")


def test_the_options_choose_the_files_and_a_fast_stop_leaves_no_pid_file(
    central_manager, collector
):
    logs = central_manager.folder / "elsewhere"
    logs.mkdir()
    (central_manager.folder / "spool").mkdir()
    options = [
        "-f",
        "-c",
        central_manager.path,
        "-l",
        logs,
        "-a",
        "trial",
        "-pid",
        "pid",
        "-r",
        "5",
    ]
    with subprocess.Popen([DAEMON, *options]) as daemon:
        try:
            eventually(lambda: collector.negotiators, seconds=60)
            assert (logs / "pid").read_text() == f"{daemon.pid}\n"
        finally:
            daemon.send_signal(signal.SIGQUIT)
    assert "got SIGQUIT" in (logs / "NegotiatorLog.trial").read_text()
    assert not (logs / "pid").exists()
