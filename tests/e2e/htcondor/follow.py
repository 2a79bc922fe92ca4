"""Run inside a real pool: change its slot ads, and hold a mirror to a full fetch after each change.

It prints, for each change, how many slots the mirror asked for by name, or null for all of them.
"""

import json
import os
import sys
from pathlib import Path

from negotiator.config.load import load_config
from negotiator.htcondor.collector import Collector
from negotiator.htcondor.site import Site
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import WireError
from negotiator.pools.htcondor.mirror import Mirror
from negotiator.pools.htcondor.offers import claim_ids_in
from tools.ads import format_ads
from tools.real_pool import run, wait_for


class Watched(Collector):
    def receive(self, command, **query):
        if command == Code.QUERY_PRIVATE_SLOTS:
            self.asked = None if query["names"] is None else len(query["names"])
        return super().receive(command, **query)


configuration = load_config(Path(os.environ["CONDOR_CONFIG"]))
site, mirror = Site.of(configuration), Mirror(configuration.policy)
collector, report = Watched(site.collectors[0], site.client, None), {}


def slot(number, host=1, **more):
    address = f'"<127.0.0.{host}:9>"'
    plain = {"MyType": '"Machine"', "Name": f'"slot{number}@made"', "Machine": '"made"'}
    return plain | {"MyAddress": address, "StartdIpAddr": address, **more}


def advertise(command, *ads, to=()):
    run("condor_advertise", *to, "-multiple", command, stdin=format_ads(ads))


def fetch():
    try:
        ads = collector.query(Code.QUERY_SLOTS)
        return ads, claim_ids_in(collector.query(Code.QUERY_PRIVATE_SLOTS, secrets=True))
    except WireError:
        return [], {}


def check(change, has_arrived):
    """Once the change shows, compare the mirror with two equal fetches before and after it."""
    wait_for(change, lambda: has_arrived(fetch()[0]))
    while True:
        ads, claim_ids = before = fetch()
        mirror.refresh(collector)
        mirror.load_for_jobs([], mirror.significance()[0])
        report.setdefault(change, collector.asked)
        if fetch() == before:
            break
    assert [mirror.whole(each).attributes for each in mirror.slots] == [a.attributes for a in ads]
    assert {key: ids for key, ids in mirror.known.claim_ids.items() if ids} == claim_ids


def having(name, value, count=1):
    return lambda ads: sum(ad.get(name) == value for ad in ads) == count


def started(ads):
    return max((ad.get("DaemonStartTime", 0) for ad in ads), default=0)


def main(through):
    advertise("UPDATE_STARTD_AD", *map(slot, range(30)))
    check("first", lambda ads: len(ads) == 31)
    for colour in (1, 2):  # Perhaps within one second, and with no sequence number.
        advertise("UPDATE_STARTD_AD", slot(1, Colour=colour))
        check(f"update {colour}", having("Colour", colour))
    for shade in (1, 2):
        advertise("UPDATE_STARTD_AD", slot(40, Shade=shade), to=("-pool", through))
        check(f"forwarded {shade}", having("Shade", shade))
    advertise("MERGE_STARTD_AD", slot(2, Merged=True))
    check("merge", having("Merged", True))
    advertise("UPDATE_STARTD_AD", slot(3, host=2))
    check("same name", having("MyAddress", "<127.0.0.2:9>"))  # Some versions keep both.
    leaving = slot(3), slot(3, host=2), slot(4)
    gone = {"MyType": '"Query"', "TargetType": '"Machine"', "Requirements": True}
    advertise("INVALIDATE_STARTD_ADS", *(each | gone for each in leaving))
    check("vanish", lambda ads: len(ads) == 30)
    first = started(fetch()[0])
    run("condor_restart", "-daemon", "startd")
    check("startd restart", lambda ads: started(ads) > first)
    run("condor_restart", "-daemon", "collector")
    wait_for("the collector to forget", lambda: len(fetch()[0]) < 30)
    wait_for("the collector", _answers)
    advertise("UPDATE_STARTD_AD", *(slot(number, Again=True) for number in range(30)))
    check("collector restart", having("Again", True, 30))
    print(json.dumps(report))


def _answers():
    try:
        return collector.statistics(["Name"])
    except WireError:
        return False


if __name__ == "__main__":
    main(sys.argv[1])
