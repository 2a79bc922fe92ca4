"""Random slots, jobs and policies, made of the things that could set columns apart from a scan."""

import random
from dataclasses import replace

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.expr.parser import parse
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.policy.rules import HTCONDOR, STRICT

NUMBERS = ["0", "1", "2", "3", "-1", "1.0", "2.5", "true", "false", "7"]
ODDITIES = [
    *['"a"', '"A"', '"b"', '""', "undefined", "error", "{ 1, 2 }", "[ A = 1; D = B ]"],
    *["9007199254740992", "9007199254740993", "4503599627370497", "9223372036854775807"],
    *["16777216", "16777217", "1e39", "1e300", 'real("NaN")', 'real("-INF")', 'relTime("1:00")'],
]
NAMES = ["A", "B", "C", "D"]
RARER_NAMES = [
    *["Cpus", "Memory", "RequestCpus", "RequestMemory", "Start", "Rank", "Requirements"],
    *["RemoteUserPrio", "RemoteUserResourcesInUse", "SubmitterUserPrio", "CurrentTime", "Absent"],
]
OPERATORS = ["<", "<=", "==", "!=", ">=", ">", "=?=", "=!=", "+", "-", "*", "/", "%", "&&", "||"]
FORMS = [
    *["!({})", "-({})", "({}) / 2.0", "({}) ? ({}) : ({})", "ifThenElse({}, {}, {})"],
    *[
        "({}) ?: ({})",
        "isUndefined({})",
        "isUndefined(A)",
        "({}) || ({}) || ({})",
        "({}) && ({}) && ({})",
    ],
    *["member({}, {{ A, 1 }})", "(time() % 3 < ({}))", "({}) * 4503599627370497"],
]
HIDDEN = ['eval("A")', 'eval(strcat("TARGET.", toUpper("b")))', 'MY["C"]', 'TARGET["A"]', "C.D"]
SUBMITTERS = ["ann", "ben", "cy"]


def ad_of(texts):
    return ClassAd.wrap({name.lower(): Attribute(name, text) for name, text in texts.items()})


class Draw(random.Random):
    """Each pool leans its own way, so that some are plain and some are wild."""

    def __init__(self, seed):
        super().__init__(seed)
        self.wildness = self.choice([0.02, 0.1, 0.3])
        self.clauses = [self.clause() for _ in range(6)]
        self.values = {name: [self.value() for _ in range(4)] for name in NAMES}

    def chance(self, probability):
        return self.random() < probability

    def literal(self):
        return self.choice(ODDITIES if self.chance(self.wildness) else NUMBERS)

    def expression(self, depth=2):
        if depth == 0 or self.chance(0.2):
            if self.chance(self.wildness / 4):
                return self.choice(HIDDEN)
            if self.chance(0.3):
                return self.literal()
            name = self.choice(RARER_NAMES if self.chance(0.25) else NAMES)
            return self.choice(["", "MY.", "TARGET."]) + name
        form = self.choice(FORMS) if self.chance(0.3) else f"({{}}) {self.choice(OPERATORS)} ({{}})"
        return form.format(*(self.expression(depth - 1) for _ in range(3)))

    def clause(self):
        """Most clauses must often be true, or there would be no offers to compare."""
        text = self.expression()
        return self.choice([text, f"({text}) != 1", f"({text}) =!= false", f"({text}) >= -1"])

    def value(self):
        if self.chance(self.wildness):
            return self.choice([self.expression(1), self.expression(2), "1 +"])
        return self.literal()

    def conjunction(self):
        return " && ".join(f"({c})" for c in self.sample(self.clauses, self.randint(0, 2))) or "1"

    def attributes(self):
        return {name: self.choice(self.values[name]) for name in NAMES if self.chance(0.9)}

    def policy(self):
        policy = Policy(
            rules=self.choice([STRICT, HTCONDOR]),
            consider_preemption=self.chance(0.8),
            use_slot_weights=self.chance(0.9),
            preemption_requirements=self.choice([None, parse(self.conjunction())]),
        )
        for key in ("pre_job_rank", "post_job_rank", "preemption_rank"):
            if self.chance(0.6):
                policy = replace(policy, **{key: self.choice([None, parse(self.expression())])})
        return policy

    def slots(self):
        kinds = [self.kind_of_slot() for _ in range(self.randint(1, 4))]
        return [self.slot(number, self.choice(kinds)) for number in range(self.randint(5, 40))]

    def kind_of_slot(self):
        kind = {"Start": self.conjunction(), "Rank": self.choice(["0", self.expression(1)])}
        kind["Requirements"] = self.choice(["START", "START && TARGET.RequestCpus <= Cpus"])
        kind["SlotWeight"] = self.choice(["Cpus", "Cpus + Memory / 4", self.expression(1)])
        if self.chance(0.3):
            return kind | {"State": '"Claimed"', "CurrentRank": self.choice(["0", "1"])}
        if self.chance(0.6):
            kind |= {"PartitionableSlot": "true", "MachineResources": '"Cpus Memory GPUs"'}
            if self.chance(0.5):
                memory = ["quantize(TARGET.RequestMemory, { 2 })", "Memory / 2", self.expression(1)]
                kind["ConsumptionCpus"] = "TARGET.RequestCpus"
                kind["ConsumptionMemory"] = self.choice(memory)
                kind["ConsumptionGPUs"] = "TARGET.RequestGPUs"
        return kind

    def slot(self, number, kind):
        texts = self.attributes() | kind | {"Name": f'"slot{number}"', "SlotID": str(number % 3)}
        texts |= {"Cpus": str(self.randint(1, 4)), "Memory": str(self.randint(1, 9))}
        if "State" in kind:
            texts["RemoteUser"] = f'"{self.choice(SUBMITTERS)}"'
        if self.chance(0.3):
            texts |= {"GPUs": "2", "AvailableGPUs": f"{{ G{number}, H{number} }}"}
            for name in (f"G{number}", f"H{number}"):
                texts[name] = f'[ Id = "{name}"; Capability = {self.randint(6, 8)} ]'
        if self.chance(self.wildness / 3):
            texts |= self.choice([{"Target": "[ A = 1 ]"}, {"RemoteScheddName": '"other"'}])
        return Slot.of(ad_of(texts))

    def job(self):
        texts = self.attributes() | {"Requirements": self.conjunction()}
        texts["Rank"] = self.choice(["0", self.expression()])
        texts["RequestCpus"] = self.choice(["1", "1", "2", "TARGET.Cpus"])
        texts["RequestMemory"] = self.choice(["0", "1", "3", "1.5", self.expression(1)])
        if self.chance(0.2):
            texts |= {"RequestGPUs": "1", "RequireGPUs": f"Capability >= {self.randint(6, 8)}"}
            if self.chance(0.5):
                texts["Requirements"] += " && countMatches(MY.RequireGPUs, AvailableGPUs) > 0"
        if self.chance(self.wildness / 5):
            texts["My"] = "[ A = 2 ]"
        return texts
