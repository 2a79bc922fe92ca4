"""Playing a pool's startds towards a real collector, from one cycle to the next."""

import json
import random
import socket
import time
from itertools import count
from pathlib import Path

from tools.ads import Ad, text
from tools.real_pool import INVALIDATE_STARTD_ADS, UPDATE_STARTD_AD, encode_command
from tools.time_htcondor.loading import private_ad, slots_with_private_ads

_OF_A_CLAIM = ("RemoteUser", "RemoteOwner", "AccountingGroup", "RemoteGroup", "JobId", "JobStart")
_OF_A_PARENT = ("Child", "Partitionable", "NumDynamicSlots")
_FREE = {"State": '"Unclaimed"', "Activity": '"Idle"'}
_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")


class Startds:
    """Advertises the slots of a file, and then starts and ends jobs on them."""

    def __init__(self, path: Path, collector: socket.socket, seed: int) -> None:
        self._collector, self._random, self._serials = collector, random.Random(seed), count(1000)
        self._ads: dict[str, Ad] = {}
        self._private_ads: dict[str, Ad] = {}
        shared: dict[str, str] = {}
        for ad, _ in slots_with_private_ads(path):
            self._publish({shared.setdefault(k, k): shared.setdefault(v, v) for k, v in ad.items()})

    def start(self, submitter: str, name: str) -> None:
        """Claim a slot. A partitionable one gives all that is free to one dynamic slot."""
        ad = self._ads.get(name)
        if ad is None or ad["Cpus"] == "0":
            return
        if "PartitionableSlot" in ad:
            self._publish(ad | dict.fromkeys(_RESOURCES, "0"))
            ad = {key: value for key, value in ad.items() if not key.startswith(_OF_A_PARENT)}
            ad |= {"Name": json.dumps(name.replace("@", f"_{next(self._serials)}@"))}
            ad |= {"SlotType": '"Dynamic"', "DynamicSlot": "true"}
        user = json.dumps(submitter.rpartition(".")[2])
        claim = {"State": '"Claimed"', "Activity": '"Busy"', "EnteredCurrentState": _now()}
        claim |= {"RemoteUser": user, "RemoteOwner": user, "AccountingGroup": json.dumps(submitter)}
        self._publish(ad | claim)

    def add_static(self, name: str, start: str) -> None:
        """Advertise one more free static slot, with this START."""
        ad = next(ad for ad in self._ads.values() if ad["SlotType"] == '"Static"')
        ad = {key: value for key, value in ad.items() if key not in _OF_A_CLAIM}
        self._publish(ad | _FREE | {"Name": json.dumps(name), "Start": start})

    def churn(self, percent: float) -> None:
        """Send a share of the ads again: a tenth for jobs that end, and eight as heartbeats.

        The last tenth is left for the jobs that the next cycle starts in their place.
        """
        tenth = int(len(self._ads) * percent / 1000)
        claimed = [name for name, ad in self._ads.items() if ad["State"] == '"Claimed"']
        for name in self._random.sample(claimed, min(tenth, len(claimed))):
            self._end(name)
        for name in self._random.sample(list(self._ads), 8 * tenth):
            load = {"LoadAvg": f"{self._random.uniform(0, 8):.2f}"}
            self._publish(self._ads[name] | load, is_heartbeat=True)

    def _end(self, name: str) -> None:
        ad = self._ads[name]
        if "DynamicSlot" not in ad:
            ad = {key: value for key, value in ad.items() if key not in _OF_A_CLAIM}
            self._publish(ad | _FREE)
            return
        del self._ads[name], self._private_ads[name]
        query = {"MyType": '"Query"', "TargetType": '"Machine"'}
        query |= {"Requirements": f"TARGET.Name == {ad['Name']}"}
        query |= {key: ad[key] for key in ("Name", "MyAddress", "StartdIpAddr")}
        self._collector.sendall(encode_command(INVALIDATE_STARTD_ADS, query))
        parent = self._ads["slot1@" + name.partition("@")[2]]
        self._publish(parent | {key: str(int(parent[key]) + int(ad[key])) for key in _RESOURCES})

    def _publish(self, ad: Ad, is_heartbeat: bool = False) -> None:
        name = text(ad, "Name")
        ad["UpdateSequenceNumber"] = str(int(ad["UpdateSequenceNumber"]) + 1)
        ad["MyCurrentTime"] = ad["MonitorSelfTime"] = _now()
        if not is_heartbeat:
            self._private_ads[name] = private_ad(ad, next(self._serials))
        self._ads[name] = ad
        self._collector.sendall(encode_command(UPDATE_STARTD_AD, ad, self._private_ads[name]))


def _now() -> str:
    return str(int(time.time()))
