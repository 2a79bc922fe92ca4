"""A scripted stand-in for HTCondor's negotiator, for `shadow` to watch."""

from collections import defaultdict
from itertools import count

from negotiator.errors import Location
from negotiator.expr import ClassAd
from negotiator.htcondor.remote_config import NOT_DEFINED, RemoteKnob
from negotiator.htcondor.security.access import Level
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.values import UntypedAd
from tests.support.htcondor_peers import Peer, with_secrets

#: A cycle runs at this question for its ad, counted from when its accounts were last asked for.
_QUESTIONS_BETWEEN_CYCLES = 4


class ScriptedNegotiator(Peer):
    """Calls the next of its `steps` when it has been asked for its ad a few times."""

    def __init__(self, configuration, collector):
        self.steps, self.cycles, self.asked_about, self.facts = [], [], [], {}
        self._collector, self._questions = collector, 0
        #: By submitter, what its account says besides or otherwise.
        self.accounts = {}
        self._charged, self._clock = {}, count(1000, 10)
        reads = (Code.QUERY_NEGOTIATORS, Code.QUERY_ACCOUNTING, Code.GET_SLOTS_HELD)
        reads += (Code.DAEMON_CONFIG_VALUE,)
        #: Its site's settings.
        self.knobs = {"FULL_HOSTNAME": "cm.example", "CONDOR_VERSION": "23.9.6"}
        super().__init__(configuration, dict.fromkeys(reads, Level.READ))
        collector.negotiators["cm"] = ClassAd({"Name": "cm", "MyAddress": str(self.address)})

    def cycle(self, matches=None, **statistics):
        """See the collector's slots as they are, and give these to the submitters named."""
        slots, matches = self._collector.slots, matches or {}
        holders = {name: ad["RemoteUser"] for name, ad in slots.items() if "RemoteUser" in ad}
        self._charged = defaultdict(list)
        for slot, submitter in (holders | matches).items():
            self._charged[submitter].append(slot)
        now = next(self._clock)
        figures = {"Time": now, "End": now, "TotalSlots": len(slots), "Matches": len(matches)}
        self.cycles = [figures | statistics, *self.cycles[:2]]

    def serve(self, command, channel):
        message = channel.receive()
        if command == Code.DAEMON_CONFIG_VALUE:
            return channel.send(*self._setting(message.string()))
        if command == Code.GET_SLOTS_HELD:
            self.asked_about.append(submitter := message.string())
            slots = enumerate(self._charged.get(submitter, []), start=1)
            return channel.send(UntypedAd(ClassAd({f"Name{n}": f"{s}@<a>" for n, s in slots})))
        ads = self._accounts() if command == Code.QUERY_ACCOUNTING else [self._ad()]
        return channel.send(*(value for ad in ads for value in (1, *with_secrets(ad))), 0)

    def _setting(self, name):
        if name.startswith("?names"):
            return "# condor_config", *self.knobs
        if (text := self.knobs.get(name)) is None:
            return NOT_DEFINED
        return RemoteKnob(name, str(text), str(text), Location("condor_config"), 1).reply(None)

    def _ad(self):
        self._questions += 1
        if self._questions >= _QUESTIONS_BETWEEN_CYCLES and self.steps:
            self._questions = 0
            self.steps.pop(0)()
        return ClassAd(
            self.facts
            | {
                f"LastNegotiationCycle{name}{age}": value
                for age, cycle in enumerate(self.cycles)
                for name, value in cycle.items()
            }
        )

    def _accounts(self):
        self._questions = 0
        return [
            ClassAd(
                {"Name": name, "Priority": 500.0, "WeightedResourcesUsed": len(slots)}
                | self.accounts.get(name, {})
            )
            for name, slots in self._charged.items()
        ]
