"""Sound pools of every kind as ads' text, and the extreme values to put into one of their ads."""

import random

from negotiator.expr.values import to_bytes
from negotiator.model import attributes as attr

NOW = 1_800_000_000
NUMBERS = [
    *["0", "-1", "-0.0", "0.5", "1e-320", "-1e-320", "9999999", "2147483648", "1e15"],
    *["4503599627370496", "9007199254740992", "9223372036854775807", "-9223372036854775807"],
    *["99999999999999999999", "1e19", "1e39", "1e308", "-1e308"],
    *['real("INF")', 'real("-INF")', 'real("NaN")', "1e308 * 10"],
]
OTHERS = [
    *["true", "false", "error", "undefined", "1 +", "1 / 0", "{ }", "{ 1, { 2 } }", "[ A = 1 ]"],
    *["absTime(0)", "relTime(5)", "TARGET.Cpus", "TARGET.RequestCpus", "MY.Requirements", "MY"],
    *['""', '" "', '"4"', '"@"', '"."', '"a..b@@c"', '"<none>"', '"x:nan, y:1e308 y:1e308, :"'],
    *['"Cpus cpus Name true a-b \u00e9"', '"caf\udce9"', '"\x1b[2J<script>%s{0}"', '"a.\u0130"'],
    *[f'"{"long " * 5000}"', 'eval("Wish + Start + Rank")', "time()", "-time()", "Costly0"],
]
_PART = "[ Count = {Count}; Each = [ Cpus = {Cpus}; Memory = {Memory} ]; {Rest} ]"
LAYOUT = "{{ [ Parts = {{ " + _PART + " }} ] }}"
_REST_OF_A_PART = [
    *["Apart = {}", "Part = {}", "Requirements = {}", "Order = {{ {} }}", "Same = {{ {} }}"],
    *["PerHost = [ Memory = {} ]", "SharedPerHost = [ lic = {} ]"],
]
_RESOURCES = ("cpus", "memory", "disk", "gpus", "dongles")
OF_A_JOB = sorted(
    {"clusterid", "procid", "globaljobid", "servertime", "waitingfor", "my", "target", "wish"}
    | {"requiregpus", *(f"request{name}" for name in _RESOURCES)}
    | {*attr.names(attr.Use.ENQUEUE | attr.Use.SIGNIFICANT)}
)
OF_A_SLOT = sorted(
    {"start", "activity", "retirementtimeremaining", "slotid", "my", "target", "gpu0"}
    | {*attr.names_for(_RESOURCES, attr.Use.SLOT)}
    | {*attr.names(attr.Use.SLOT)}
)
OF_AN_ACCOUNT = [
    *["priority", "priorityfactor", "priorityfactorisset", "floor", "ceiling", "resourceceilings"],
    *["accumulatedusage", "weightedaccumulatedusage", "accumulatedusage_gpus", "lastserved"],
    *["beginusagetime", "lastusagetime", "isaccountinggroup"],
]
GROUPS = """GROUP_NAMES = a, b, c
GROUP_QUOTA_DYNAMIC_a = 0.3
GROUP_QUOTA_DYNAMIC_b = 0.3
GROUP_QUOTA_c = 2"""
OPTIONS = [
    "NEGOTIATOR_RULES = htcondor",
    GROUPS,
    GROUPS + "\nGROUP_ACCEPT_SURPLUS = true",
    "GROUP_AUTOREGROUP = true",
    "GROUP_QUOTA_ROUND_ROBIN_RATE = 2",
    "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio",
    "NEGOTIATOR_CONSIDER_PREEMPTION = false",
    "NEGOTIATOR_USE_SLOT_WEIGHTS = false",
    "NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD = 60",
    "NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES = true",
    "SLOT_WEIGHT = Cpus + Memory / 1024",
    "SLOT_WEIGHT = dominant",
    "NEGOTIATOR_RESERVATIONS = 2",
]
#: Every job and slot has these, and the first takes a million steps.
COSTLY = {f"costly{n}": f"Costly{n + 1} + Costly{n + 1}" for n in range(19)} | {"costly19": "1"}
FITS = "TARGET.Cpus >= RequestCpus && TARGET.Memory >= RequestMemory && Wish"


class Draw(random.Random):
    """A sound pool."""

    def __init__(self, seed):
        super().__init__(seed)
        self.config = "\n".join(["LIC_LIMIT = 3", *filter(lambda _: self.chance(0.3), OPTIONS), ""])
        self.consumption = self.chance(0.4)
        self.slots, self.jobs = [], []
        for _ in range(self.randint(3, 5)):
            self.slots += self.machine()
        self.accounts = [self.account(name) for name in ("b", "a.ann", "b.ben")]
        for name in ("a.ann", "b.ben", "b.ben", "c.cy"):
            job = self.job(name)
            self.jobs += [job | {"procid": str(proc)} for proc in range(self.randint(1, 6))]

    def chance(self, probability):
        return self.random() < probability

    def extreme(self):
        return self.choice(NUMBERS if self.chance(0.6) else OTHERS)

    def slot(self, name, cpus):
        slot = {"name": f'"{name}"', "machine": f'"{name.partition("@")[2]}"', "slotid": "1"}
        slot |= {"cpus": str(cpus), "memory": str(1024 * cpus), "disk": "1000", "rank": "0"}
        slot |= {"state": '"Unclaimed"', "requirements": "START", "mycurrenttime": str(NOW)}
        return slot | COSTLY | {"start": "TARGET.RequestCpus <= Cpus", "currentrank": "0"}

    def claimed(self, name, holder):
        claim = {"state": '"Claimed"', "remoteuser": f'"{holder}"', "jobstart": str(NOW - 50)}
        limit = {"allowedexecuteduration": "100"} if self.chance(0.5) else {}
        return self.slot(name, 1) | claim | limit

    def machine(self):
        host, holder = f"n{len(self.slots)}", self.choice(["a.ann", "b.ben", "c.cy"])
        if self.chance(0.4):
            name = f"slot1@{host}"
            return [self.claimed(name, holder) if self.chance(0.4) else self.slot(name, 1)]
        slot = self.slot(f"slot1@{host}", self.randint(1, 4)) | {"partitionableslot": "true"}
        slot |= {"machineresources": '"Cpus Memory Disk GPUs Dongles"', "gpus": "1", "dongles": "1"}
        slot |= {"availablegpus": "{ GPU0 }", "gpu0": '[ Id = "g"; Capability = 8 ]'}
        if self.consumption:
            slot |= {f"consumption{name}": f"TARGET.Request{name}" for name in _RESOURCES}
        return [slot, self.claimed(f"slot1_1@{host}", holder)]

    def job(self, submitter):
        job = {"clusterid": str(len(self.jobs) + 1), "procid": "0", "jobstatus": "1"}
        job |= {"owner": '"x"', "accountinggroup": f'"{submitter}"', "wish": "true"}
        job |= {"requestcpus": self.choice("1114"), "requestmemory": "512", "requestdisk": "1"}
        job |= self.choice(
            [
                *[{}, {"concurrencylimits": '"lic"'}, {"allowedexecuteduration": "30"}],
                {"requestgpus": "1", "requiregpus": "Capability > 7"},
                {"layouts": LAYOUT.format(Count=3, Cpus=1, Memory=10, Rest=""), "requestcpus": "3"},
            ]
        )
        return job | COSTLY | {"requirements": FITS}

    def extreme_layout(self):
        fields = {"Count": 2, "Cpus": 1, "Memory": 10, "Rest": ""}
        name, value = self.choice([*fields, "Rest", "Rest"]), self.extreme()
        fields[name] = self.choice(_REST_OF_A_PART).format(value) if name == "Rest" else value
        return LAYOUT.format(**fields)

    def account(self, name):
        account = {"name": f'"{name}"', "priority": str(self.randint(500, 5000))}
        return account | self.choice([{}, {"floor": "1"}, {"resourceceilings": '"cpus=5"'}])

    def save(self, folder):
        files = {"slots": self.slots, "jobs": self.jobs, "accounting": self.accounts}
        for kind, ads in files.items():
            lines = [[f"{name} = {text}\n" for name, text in ad.items()] for ad in ads]
            text = "".join(["".join(ad) + "\n" for ad in lines])
            (folder / f"{kind}.ads").write_bytes(to_bytes(text))
        (folder / "condor_config").write_text(self.config)
        return folder
