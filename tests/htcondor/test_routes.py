"""Private networks, the `addrs` list, and daemons behind CCB."""

from contextlib import closing, suppress
from dataclasses import replace

import pytest

from negotiator.expr import ClassAd
from negotiator.htcondor.security.access import Level
from negotiator.htcondor.site import client_of
from negotiator.htcondor.startd import Startd
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import HungUpError, WireError
from negotiator.htcondor.wire.network import Network
from negotiator.htcondor.wire.values import AdWithSecrets
from tests.support import htcondor_peers

PRIVATE = "<8.8.8.8:1?CCBID=cm:9618#7&PrivAddr=%3c10.0.0.5:2%3fsock%3ds%3e&PrivNet=site>"
BOTH = "<10.0.0.5:1?addrs=10.0.0.5-1+[2606-4700--1]-2>"
EQUALS = "<[fd00::1]:2?addrs=[fd00--1]-2+10.0.0.5-1>"
DUAL_STACK = frozenset({4, 6})


@pytest.mark.parametrize(
    ("network", "address", "endpoint", "brokers"),
    [
        (Network("site"), PRIVATE, "10.0.0.5:2", []),
        (Network("Site"), PRIVATE, "8.8.8.8:1", ["cm:9618#7"]),
        (Network("site"), "<10.0.0.5:1?CCBID=cm#7&PrivNet=site>", "10.0.0.5:1", []),
        (Network(), "<10.0.0.5:1?CCBID=a#7%20b#8>", "10.0.0.5:1", ["a#7", "b#8"]),
        (Network(routed=DUAL_STACK), BOTH, "[2606:4700::1]:2", []),
        (Network(routed=frozenset({4})), BOTH, "10.0.0.5:1", []),
        (Network(enabled=frozenset({4})), BOTH, "10.0.0.5:1", []),
        (Network(routed=DUAL_STACK), EQUALS, "10.0.0.5:1", []),
        (Network(routed=DUAL_STACK, preferred=None), EQUALS, "[fd00::1]:2", []),
    ],
)
def test_the_route_to_a_daemon(network, address, endpoint, brokers):
    route = network.route(Address.parse(address))
    assert (route.endpoint, route.brokers) == (endpoint, brokers)


@pytest.mark.parametrize("listed", ["10.0.0", "[fd00--1", "10.0.0.5-99999", "[fd00--1]-2"])
def test_a_list_without_a_usable_address_is_refused(listed):
    with pytest.raises(WireError, match=r"malformed|rule out"):
        Network(enabled=frozenset({4})).route(Address.parse(f"<h:1?addrs={listed}>"))


def test_the_network_is_read_from_the_knobs(realm):
    knobs = realm.configuration(ENABLE_IPV6="false", PREFER_IPV4="false").knobs
    assert Network.read(knobs) == Network("cm.example", frozenset({4}), frozenset(), None)


def test_our_private_address_leads_to_us_and_not_to_our_master():
    master = Address.parse(PRIVATE)
    assert Network("site").route(master.behind_shared_port("us")).shared_port_id == "us"
    assert str(Network("site").route(master.at_port(9))) == "<10.0.0.5:9?noUDP>"
    assert not master.at_port(9).brokers


class Broker(htcondor_peers.Peer):
    """Has its one daemon, whose id is 7, call back. `hello` makes the daemon's first message."""

    def __init__(self, configuration, daemon):
        self.daemon, self.requests = daemon, []
        self.hello = lambda request: (AdWithSecrets(request),)
        super().__init__(configuration, {Code.CCB_REQUEST: Level.READ})

    def serve(self, command, channel):
        request = channel.receive().ad(secrets=True)
        self.requests.append(request)
        channel.send(ClassAd({"Result": request["CCBID"] == "7"}))
        if request["CCBID"] == "7":
            with Channel.dial(Address.parse(request["MyAddress"]), 20) as first:
                first.send(Code.CCB_REVERSE_CONNECT, *self.hello(request))
                with suppress(WireError):
                    self.daemon._attend(Channel(first.socket, 20))


@pytest.fixture
def broker(realm, collector):
    with closing(Broker(realm.configuration(), collector.startd)) as broker:
        yield broker


def behind(broker, *ids):
    """Return an address whose own port leads to the wrong daemon."""
    contacts = " ".join(f"{broker.address.endpoint}#{each}" for each in ids)
    return str(broker.address.with_parameter("CCBID", contacts))


def test_a_daemon_behind_ccb_calls_back_through_the_first_broker_that_knows_it(realm, broker):
    client = client_of(realm.configuration())
    assert Startd(behind(broker, 6, 7), client, None).knob("CLAIM_WORKLIFE") == "1200"
    with pytest.raises(WireError, match=r"CCB at .* not registered there"):
        Startd(behind(broker, 6), client, None).knob("CLAIM_WORKLIFE")


def test_the_daemon_is_called_back_at_its_command_port_once_for_each_id(realm, broker, collector):
    listener = collector.listener
    client = replace(
        client_of(realm.configuration()), reverse_connections=listener.reverse_connections
    )
    assert Startd(behind(broker, 7), client, None).knob("CLAIM_WORKLIFE") == "1200"
    (request,) = broker.requests
    assert request["MyAddress"] == str(listener.address)
    with Channel.dial(listener.address, 20) as again, pytest.raises(HungUpError):
        again.send(Code.CCB_REVERSE_CONNECT, AdWithSecrets(request))
        again.receive()


@pytest.mark.parametrize("hello", [(AdWithSecrets(ClassAd({"ClaimId": "0" * 40})),), (3, "a = 1")])
def test_a_call_with_a_forged_or_truncated_id_is_not_taken(realm, broker, collector, hello):
    broker.hello = lambda request: hello
    client = replace(client_of(realm.configuration()), timeout=1)
    with pytest.raises(WireError, match="did not call back"):
        Startd(behind(broker, 7), client, None).knob("CLAIM_WORKLIFE")
    assert collector.startd.calls == 0
