"""`run`, through real pipes and a real terminal."""

import os
import select
import subprocess
import sys
import termios

from negotiator.model.jobs import JobStatus
from tests.support.local_pools import PATIENCE, eventually, is_alive

RUN = [sys.executable, "-m", "negotiator", "run"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_bytes_and_the_status_pass_through_and_the_job_is_charged(pool):
    pool.start()
    data = bytes(range(256)) * 4096
    line = [*RUN, "--", "cat; echo oops >&2; exit 3"]
    done = subprocess.run(line, input=data, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout == data) == (3, True)
    assert done.stderr.endswith(b"oops\n")
    job = pool.job("1.0")
    assert job["AllowedExecuteDuration"] == 4 * 3600
    assert pool.account(job["Owner"])["AccumulatedUsage"] > 0


def test_a_shell_has_the_terminal_with_its_size_and_ctrl_c(pool):
    pool.start()
    master, slave = os.openpty()
    termios.tcsetwinsize(master, (31, 97))
    before, screen = termios.tcgetattr(slave), bytearray()

    def expect(text):
        while text not in screen:
            assert select.select([master], [], [], PATIENCE)[0], bytes(screen)
            screen.extend(os.read(master, 4096))
        del screen[: screen.index(text) + len(text)]

    line = [*RUN, "--", "env", "PS1=ready>", "bash", "--norc"]
    with subprocess.Popen(line, preexec_fn=lambda: os.login_tty(slave)) as client:
        expect(b"ready>")
        os.write(master, b"stty size; sh -c 'echo go$((1+1)); exec sleep 1d'\n")
        expect(b"31 97")
        expect(b"go2")
        termios.tcsetwinsize(master, (40, 120))
        os.write(master, b"\x03")
        expect(b"ready>")
        os.write(master, b"echo was $?; stty size; exit 9\n")
        expect(b"was 130")
        expect(b"40 120")
        assert client.wait(PATIENCE) == 9
    assert termios.tcgetattr(slave) == before
    os.close(master)
    os.close(slave)


def test_it_waits_its_turn_and_ends_if_its_client_goes(pool):
    pool.start("NUM_CPUS = 1")
    with subprocess.Popen([*RUN, "--", "echo $$ > pid; exec sleep 1d"], **PIPES) as first:
        pid = int(pool.lines("pid")[0])
        with subprocess.Popen([*RUN, "--", "touch", "never"], **PIPES) as second:
            assert b"Job 2.0 is waiting" in second.stderr.readline()
            second.kill()
        pool.reaches("2.0", JobStatus.REMOVED)
        first.kill()
    eventually(lambda: not is_alive(pid))
    pool.finish()
    assert not (pool.folder / "never").exists()


def test_it_outlives_the_service_and_says_why_it_was_ended(pool):
    pool.start(own_process=True)
    with subprocess.Popen([*RUN, "--", "echo up; read word; echo $word"], **PIPES) as client:
        assert client.stdout.readline() == b"up\n"
        pool.stop()
        pool.start()
        assert client.communicate(b"still\n", PATIENCE)[0] == b"still\n"
        assert client.returncode == 0
    line = [*RUN, "--time", "1s", "sleep", "1d"]
    late = subprocess.run(line, input=b"", capture_output=True, timeout=PATIENCE)
    assert (late.returncode, pool.client.jobs()) == (1, [])
    assert b"time limit of 1 seconds" in late.stderr
