"""Starting the service in the background. It says on a pipe when it is ready, or why it is not."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from negotiator.errors import NegotiatorError
from negotiator.service.local.home import Home, Options


def start(options: Options) -> dict[str, Any]:
    """Return the service's `pid`, `home`, `url` and `warnings`, once it answers clients."""
    home, config, overrides, forget_config = options
    arguments = [str(home.folder), str(config or ""), json.dumps([dict(overrides), forget_config])]
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout is not None
    with process.stdout:
        said = process.stdout.read().decode(errors="replace").splitlines() or ["nothing"]
    try:
        news: dict[str, Any] = json.loads(said[-1])
    except ValueError:
        news = {"error": f"the service ended at once, and said {said[-1]}"}
    if "error" in news:
        process.wait()
        raise NegotiatorError(news["error"])
    # It is meant to outlive us.
    process.returncode = 0
    return news


def _tell(news: dict[str, Any]) -> None:
    print(json.dumps(news), flush=True)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
    os.chdir("/")


def _main(folder: str, config: str, others: str) -> None:
    from negotiator.service.local.service import serve

    options = Options(Home(Path(folder)), Path(config) if config else None, *json.loads(others))
    try:
        serve(options, _tell)
    except NegotiatorError as error:
        _tell({"error": str(error)})
    except OSError as error:
        _tell({"error": f"{error.filename or folder}: {error.strerror}"})


if __name__ == "__main__":
    _main(*sys.argv[1:])
