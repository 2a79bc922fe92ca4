"""What a `case.yaml` holds, and the names that its groups and submitters get in the pool."""

import re
from typing import Any

from tools.ads import Ad, text

Tree = dict[str, Any]

DOMAIN = "example"
OWNER = f"bin@{DOMAIN}"


def group_names(case: Tree) -> list[str]:
    """Return the names in the case's GROUP_NAMES, the shallowest first."""
    lists = re.findall(r"^GROUP_NAMES *=(.*)", case.get("config", ""), re.M | re.I)
    names = re.findall(r"[^\s,]+", " ".join(lists))
    return sorted(names, key=lambda name: (name.count("."), name.lower()))


def charged_to(job: Ad) -> str:
    """Return the name of the submitter that a job's usage is charged to."""
    return f"{text(job, 'AccountingGroup')}@{DOMAIN}" if "AccountingGroup" in job else OWNER
