import os
import re
import subprocess
import sys

import psutil


def test_the_demo_shows_a_quota_holding_and_leaves_nothing_behind(tmp_path):
    environ = {**os.environ, "TMPDIR": str(tmp_path), "_CONDOR_GROUP_ACCEPT_SURPLUS": "true"}
    command = [sys.executable, "-m", "negotiator", "demo"]

    shown = subprocess.run(command, env=environ, capture_output=True, text=True, check=True).stdout

    assert re.findall(r"Physics runs (\d+) jobs", shown) == ["2", "3"]
    assert re.search(r"GroupsQuotaLimit0 = .?physics", shown)
    before, after = re.search(r"([\d.]+)\score-seconds\D+([\d.]+)", shown).groups()
    assert 0 < float(before) < float(after)
    assert not list(tmp_path.iterdir())
    folders = (each.info["cwd"] or "" for each in psutil.process_iter(["cwd"]))
    assert not [folder for folder in folders if folder.startswith(str(tmp_path))]
