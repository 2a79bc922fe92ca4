"""Has a service that a test starts in the background look elsewhere for the shared pool."""

import os
import sys
from pathlib import Path

if "negotiator.service.local.background" in sys.orig_argv:
    from negotiator.service.local import home

    home.SHARED_HOME = Path(os.environ["STAND_IN_SHARED_HOME"])
