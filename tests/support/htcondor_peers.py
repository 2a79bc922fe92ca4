"""Scripted stand-ins for a collector, a startd and a schedd, on loopback."""

import re
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from negotiator.config.load import load_config
from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor.listener import Listener
from negotiator.htcondor.security.access import Level
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.security.server import Authenticator, Gate
from negotiator.htcondor.security.settings import Security
from negotiator.htcondor.security.tokens import IdToken, _encode
from negotiator.htcondor.site import client_of
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import HungUpError
from negotiator.policy.rules import HTCONDOR
from tests.support.htcondor_queries import answer_job_query, projected, selected


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


class Realm:
    """A trust domain: a signing key, and configurations that use it."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "keys").mkdir()
        (folder / "keys/POOL").write_bytes(secrets.token_bytes(64))
        self.knobs = {
            "LOCAL_DIR": str(folder),
            "NETWORK_HOSTNAME": "cm.example",
            "NETWORK_INTERFACE": "127.0.0.1",
            "BIND_ALL_INTERFACES": "false",
            "UID_DOMAIN": "example",
            "FS_LOCAL_DIR": str(folder),
            "SEC_PASSWORD_DIRECTORY": str(folder / "keys"),
            "SEC_TOKEN_DIRECTORY": str(folder / "no-tokens"),
            "SEC_DEFAULT_AUTHENTICATION": "REQUIRED",
            "SEC_DEFAULT_AUTHENTICATION_METHODS": "IDTOKENS",
            "ALLOW_READ": "*",
            "ALLOW_WRITE": "*@example",
            "ALLOW_NEGOTIATOR": "condor@password",
            "ALLOW_ADMINISTRATOR": "admin@example",
        }

    def configuration(self, local_name=None, dynamic=None, **knobs):
        overrides = self.knobs | {name: str(value) for name, value in knobs.items()}
        return load_config(
            None,
            environ={},
            overrides=overrides,
            local_name=local_name,
            default_rules=HTCONDOR,
            dynamic=dynamic,
        )

    def client(self, user, key=None, **claims):
        """Return a client whose only credential is a token for `user`."""
        key = key or Security.read(self.configuration().knobs).keyring.signing_key("POOL")
        token = IdToken.mint({"iss": "example", "sub": user, "iat": 1000, **claims}, "POOL", key)
        folder = self.folder / secrets.token_hex(4)
        folder.mkdir()
        (folder / "token").write_text(f"# mine\r\n{token.text}.{_encode(token.signature)}\r\n")
        return client_of(
            self.configuration(SEC_TOKEN_DIRECTORY=folder, SEC_PASSWORD_DIRECTORY=folder)
        )


class Peer:
    def __init__(self, configuration, levels, sessions=()):
        gates = {code: Gate((level,)) for code, level in levels.items()}
        self.authenticator = Authenticator(Security.read(configuration.knobs), gates, sessions)
        self.listener = Listener.open("127.0.0.1", 0, every_interface=False)
        self.address = self.listener.address
        threading.Thread(target=self.listener.serve, args=[self._attend], daemon=True).start()

    def _attend(self, channel):
        command, _ = self.authenticator.admit(channel)
        with suppress(HungUpError):
            self.serve(command, channel)

    def close(self):
        self.listener.close()


class Startd(Peer):
    """Tells its `knobs`, and notes the updates of its machine ad. It hangs while not `awake`."""

    def __init__(self, configuration):
        self.knobs, self.updates, self.calls = {"CLAIM_WORKLIFE": "1200"}, [], 0
        self.awake, self._secret = threading.Event(), f"secret{secrets.token_hex(8)}"
        self.awake.set()
        levels = dict.fromkeys((Code.CONFIG_VALUE, Code.DAEMON_CONFIG_VALUE), Level.READ)
        levels |= dict.fromkeys((Code.CLASSAD_COMMAND, Code.NOP_WRITE), Level.WRITE)
        super().__init__(configuration, levels, [Session.parse(self.new_claim_id())])

    def new_claim_id(self):
        """Return an id that is like no other, though all have one session."""
        return f"<startd>#1#[{secrets.token_hex(8)}]{self._secret}"

    def serve(self, command, channel):
        self.calls += 1
        message = channel.receive()
        self.awake.wait()
        if command == Code.CONFIG_VALUE:
            channel.send(self.knobs.get(message.string(), "Not defined"))
        elif command == Code.DAEMON_CONFIG_VALUE:
            pattern = re.compile(message.string().removeprefix("?names:"))
            channel.send(*list(filter(pattern.search, self.knobs)) or [""])
        else:
            self.updates.append(message.ad())
            channel.send(ClassAd({"Result": "Success"}))

    def close(self):
        self.awake.set()
        super().close()


class Collector(Peer):
    """Advertises the slots of its one `startd`, and the submitters of its `schedds`."""

    def __init__(self, configuration):
        reads = (
            Code.QUERY_SLOTS,
            Code.QUERY_SUBMITTERS,
            Code.QUERY_SCHEDDS,
            Code.QUERY_COLLECTORS,
            Code.QUERY_NEGOTIATORS,
            Code.QUERY_ACCOUNTING,
        )
        levels = dict.fromkeys(Code, Level.NEGOTIATOR) | dict.fromkeys(reads, Level.READ)
        self.slots, self.claim_ids, self.schedds = {}, {}, []
        self.negotiators, self.accounts = {}, {}
        self._counted = {}
        self.startd = Startd(configuration)
        super().__init__(configuration, levels)

    def close(self):
        self.startd.close()
        super().close()

    def add_slot(self, name, cpus=1, claim_ids=1, **attributes):
        """Advertise a slot, or its new state, with fresh claim ids."""
        plain = {
            "Name": name,
            "StartdIpAddr": str(self.startd.address),
            "State": "Unclaimed",
            "Cpus": cpus,
            "Memory": 1024,
            "Disk": 10**6,
            "SlotWeight": ExprTree("Cpus"),
            "Requirements": ExprTree("TARGET.RequestCpus <= Cpus"),
        }
        self.slots[name] = ClassAd(plain | attributes)
        self.claim_ids[name] = [self.startd.new_claim_id() for _ in range(claim_ids)]

    def serve(self, command, channel):
        ad = channel.receive().ad()
        if command == Code.QUERY_PRIVATE_SLOTS:
            address = str(self.startd.address)
            ads = [
                ClassAd({"Name": name, "MyAddress": address, "ClaimIdList": " ".join(ids)})
                for name, ids in self.claim_ids.items()
            ]
            ads = selected(ads, ad)
        elif command == Code.QUERY_COLLECTORS:
            ads = [ClassAd({"Name": "cm", "DCCommand_MERGE_STARTD_AD": 0})]
        elif command == Code.QUERY_SUBMITTERS:
            ads = [each for schedd in self.schedds for each in schedd.submitter_ads()]
        elif command == Code.QUERY_SCHEDDS:
            ads = [
                ClassAd({"Name": each.name, "MyAddress": str(each.address)})
                for each in self.schedds
            ]
        else:
            tables = {
                Code.QUERY_SLOTS: self._counted_slots() if command == Code.QUERY_SLOTS else {},
                Code.QUERY_NEGOTIATORS: self.negotiators,
                Code.QUERY_ACCOUNTING: self.accounts,
            }
            while command not in tables:
                self._update(command, ad)
                message = channel.receive()
                command, ad = message.integer(), message.ad()
            ads = [projected(each, ad) for each in selected(tables[command].values(), ad)]
        channel.send(*(value for each in ads for value in (1, *with_secrets(each))), 0)

    def _counted_slots(self):
        """Return the slots with their `UpdatesTotal`. Whatever a test has changed is an update."""
        slots = {}
        for name, ad in list(self.slots.items()):
            state = ad.attributes.copy(), list(self.claim_ids.get(name, ()))
            last, total = self._counted.get(name, (None, 0))
            self._counted[name] = _, total = state, total + (state != last)
            slots[name] = ad.overlay({"UpdatesTotal": total})
        return slots

    def _update(self, command, ad):
        is_ours = command in (Code.UPDATE_NEGOTIATOR, Code.WITHDRAW_NEGOTIATOR)
        table = self.negotiators if is_ours else self.accounts
        if ad["MyType"] == "Query":
            table.pop(ad["Name"], None)
        else:
            table[ad["Name"]] = ad


def with_secrets(ad):
    """Return the values of an ad. Our own writer would leave its secrets out."""
    return len(ad), *(f"{each.name} = {each.text}" for each in ad.attributes.values()), "", ""


@dataclass
class Mail:
    matches: list = field(default_factory=list)
    rejections: list = field(default_factory=list)


class Schedd(Peer):
    """Offers `jobs`, and notes what it is sent. `fault`, if set, answers in place of a request."""

    def __init__(self, configuration, name):
        self.name, self.fault = name, None
        self.jobs, self.mail, self.openings, self.turns = {}, {}, [], 0
        self.queries = []
        #: By submitter, what its ad says besides or otherwise; None if it has no ad yet.
        self.advertised = {}
        self.capability = f"<schedd>#1#[]{secrets.token_hex(16)}"
        levels = dict.fromkeys((Code.NEGOTIATE, Code.NOP_NEGOTIATOR), Level.NEGOTIATOR)
        levels[Code.QUERY_JOBS] = Level.READ
        super().__init__(configuration, levels, [Session.parse(self.capability)])

    def submit(self, submitter, count, cpus=1, **attributes):
        cluster = 1 + sum(map(len, self.jobs.values()))
        plain = {
            "ClusterId": cluster,
            "ProcId": 0,
            "AutoClusterId": cluster,
            "_condor_RESOURCE_COUNT": count,
            "RequestCpus": cpus,
            "RequestMemory": 1,
            "RequestDisk": 1,
            "Requirements": True,
        }
        self.jobs.setdefault(submitter, []).append(ClassAd(plain | attributes))
        self.mail.setdefault(submitter, Mail())

    def submitter_ads(self):
        for submitter, requests in self.jobs.items():
            counts = [(ad["_condor_RESOURCE_COUNT"], ad["RequestCpus"]) for ad in requests]
            if (otherwise := self.advertised.get(submitter, {})) is None:
                continue
            yield ClassAd(
                {
                    "Name": submitter,
                    "ScheddName": self.name,
                    "ScheddIpAddr": str(self.address),
                    "Capability": self.capability,
                    "IdleJobs": sum(count for count, _ in counts),
                    "WeightedIdleJobs": sum(count * cpus for count, cpus in counts),
                    **otherwise,
                }
            )

    def serve(self, command, channel):
        opening = channel.receive().ad()
        if command == Code.QUERY_JOBS:
            self.queries.append(opening)
            for ad in answer_job_query(opening, self.queue()):
                channel.send(ad)
            return
        while opening["Owner"] in self.mail:
            self.openings.append(opening)
            self._turn(opening["Owner"], channel)
            self.turns += 1
            message = channel.receive()
            assert message.integer() == Code.NEGOTIATE
            opening = message.ad()
        return

    def _turn(self, submitter, channel):
        waiting, mail = list(self.jobs[submitter]), self.mail[submitter]
        while (code := (message := channel.receive()).integer()) != Code.END_TURN:
            if code == Code.MATCH:
                mail.matches.append((message.string(), message.ad(secrets=True)))
            elif code == Code.REJECTION:
                mail.rejections.append(message.string())
            elif self.fault:
                self.fault(channel)
            else:
                wanted = message.integer()
                batch, waiting = waiting[:wanted], waiting[wanted:]
                for ad in batch:
                    channel.send(Code.REQUEST, ad)
                if len(batch) < wanted:
                    channel.send(Code.NO_MORE_JOBS)
                if not batch:
                    return

    def queue(self):
        for submitter, requests in self.jobs.items():
            for ad in requests:
                for proc in range(ad["_condor_RESOURCE_COUNT"]):
                    names = {
                        "Owner": "ann",
                        "User": "ann@example",
                        "AccountingGroup": submitter.partition("@")[0],
                        "GlobalJobId": f"{self.name}#{ad['ClusterId']}.{proc}#0",
                    }
                    yield ad.overlay(
                        {"ProcId": proc, "JobStatus": 1, "TransferKey": "secret", **names}
                    )
