"""Values, packets and addresses, against bytes recorded from HTCondor 23.9.6."""

import base64
import random
import socket
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.htcondor.master import Master
from negotiator.htcondor.security.keys import KeyExchange, Session
from negotiator.htcondor.security.shared_secret import client_proof, proof_key
from negotiator.htcondor.security.tokens import IdToken, Keyring
from negotiator.htcondor.wire.address import Address
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.errors import WireError
from negotiator.htcondor.wire.lines import LineCache
from negotiator.htcondor.wire.packets import ClearPackets, EncryptedPackets, frame
from negotiator.htcondor.wire.values import AmendedAd, MessageReader, MessageWriter

SECRET = "89f2e007a923f136b329a5f96a029e48cfc377fcd1dab32dee3ec17f32b2a858"
KEY = bytes.fromhex("d2be4d174cdd217a46175850b630d4a606e61a689a97eb8b96c10580f8f8be55")
SENT = bytes.fromhex("e15664265877d42ba17d3e2d39cb6e3c381ad459a1dcfd02ba5d09c2479cb190")
RECEIVED = bytes.fromhex("e5704a380a7e966185c42f6bae747352a37f717b1d814676f005ee9fed4331c9")
SCHEDD_PACKETS = [
    bytes.fromhex(
        "0100000028dcf240ae56e2635cada8da3b440ce426b036a078aba7a6b840a184ccb359c1d997c6ee5ab02f2a26"
    ),
    bytes.fromhex("0100000018ebb9a144387d61a543902435f0aba2eeba80e87ed0a53a14"),
]


def texts(ad):
    return {attribute.name: attribute.text for attribute in ad.attributes.values()}


def test_the_shared_port_message_is_as_recorded():
    message = MessageWriter(encrypted=False).message([75, "collector", "spike", -1, 0])
    assert frame(message, ClearPackets()).hex() == (
        "0100000028000000000000004b636f6c6c6563746f72007370696b6500ffffffffffffffff0000000000000000"
    )


def test_a_capability_gives_the_recorded_key():
    session = Session.parse(f'<127.0.0.1:9618?sock=s>#17#2#[Encryption="YES";]{SECRET}')
    assert session == Session("<127.0.0.1:9618?sock=s>#17#2", KEY)
    assert "key" not in repr(session)


def test_a_schedds_recorded_packets_decrypt():
    packets = EncryptedPackets(KEY, SENT, RECEIVED)
    chunks = [packets.open(packet[:5], packet[5:]) for packet in SCHEDD_PACKETS]
    assert [int.from_bytes(chunk) for chunk in chunks] == [418, 418]


@pytest.mark.parametrize("position", range(len(SCHEDD_PACKETS[0])))
def test_a_packet_with_any_byte_changed_is_refused(position):
    packet = bytearray(SCHEDD_PACKETS[0])
    packet[position] ^= 1
    with pytest.raises(WireError, match="forged"):
        EncryptedPackets(KEY, SENT, RECEIVED).open(bytes(packet[:5]), bytes(packet[5:]))


def test_a_packet_cannot_be_repeated():
    packets = EncryptedPackets(KEY, SENT, RECEIVED)
    first, second = SCHEDD_PACKETS
    packets.open(first[:5], first[5:])
    packets.open(second[:5], second[5:])
    with pytest.raises(WireError, match="replayed"):
        packets.open(second[:5], second[5:])


def test_ecdh_gives_the_recorded_key():
    private = 0xD52B049B80CFFA9AC4B3F0E0FB4E7C0E9BBE8D1EF63F0752D8DD5B8A75510C19
    peer = (
        "BCV2X2rTdg1GoJezCa0sTuWTQ0HuMAIH/l38CQr7DKsVoGgNKMX8IODTyTqUhOhDefzL5MKjEdUZIqPUGCQ39MI="
    )
    key = KeyExchange(ec.derive_private_key(private, ec.SECP256R1())).agree(peer)
    assert key.hex() == "adaf3e36dc6221027000106d8f229708539ec03f19b392d093466db8d015db55"


def test_a_point_off_the_curve_is_refused():
    with pytest.raises(WireError, match="ECDH"):
        KeyExchange().agree(base64.b64encode(b"\4" + bytes(range(64))).decode())


def test_a_token_gives_the_recorded_signature_and_proof(tmp_path):
    (tmp_path / "POOL").write_bytes(bytes(range(1, 9)))
    key = Keyring("127.0.0.1", pool_key_file=tmp_path / "POOL").signing_key("POOL")
    claims = {
        "iat": 1798201616,
        "iss": "127.0.0.1",
        "jti": "0c1229cbd07e774d409a2a1a114f2bb9",
        "sub": "a@b",
    }
    token = IdToken.mint(claims, "POOL", key)
    assert (
        token.signature.hex() == "f425f2abbb2d3ae07d1173109f2ff623315a3d6613d89868a9bec59f4eccca32"
    )
    assert (
        proof_key(token).hex() == "ff49d9aaf5137a9ac10f3bb90f476209d8ca8519ad4abdc2876cd0aa672fef1d"
    )
    proof = client_proof(proof_key(token), "a@b", bytes(range(256)))
    assert proof.hex() == "d387d12575219bb2941345794b8a8bbb5df2eed2"


@pytest.mark.parametrize("number", [0.0, 0.5, 1.0, 2000.0, 1e10, 123456.789, 999999999.0, -3.25])
def test_a_real_survives_its_lossy_encoding(number):
    assert MessageReader([MessageWriter(False).message([number])], False).real() == number


# Lengths around 256 and 65536 put zero bytes where the quick reader splits.
values = st.sampled_from([0, 1, 240, 247, 248, 249, 250, 251, 505, 5000, 65529, 65530, 70000]).map(
    lambda length: f'"{"é" if length == 1 else "x" * length}"'
)
ads = st.dictionaries(st.from_regex(r"[a-z]{1,3}", fullmatch=True), values, max_size=6)


@given(st.lists(ads, max_size=4), st.booleans(), st.sampled_from([7, 4096, 2**20]))
def test_ads_arrive_as_sent_however_packets_cut_them(sent, encrypted, size):
    made = [ClassAd.wrap({name: Attribute(name, text) for name, text in ad.items()}) for ad in sent]
    data = MessageWriter(encrypted).message(value for ad in made for value in (1, ad))
    size = max(size, len(data) // 500)
    reader = MessageReader(
        (data[start : start + size] for start in range(0, len(data), size)), encrypted
    )
    assert [(reader.integer(), texts(reader.ad())) for _ in sent] == [(1, ad) for ad in sent]
    assert reader.rest() == b""


@pytest.mark.parametrize("encrypted", [False, True])
def test_secrets_are_dropped_unless_asked_for(encrypted):
    lines = ['Name = "s"', "ZKM", 'ClaimId = "a#b"', '_CONDOR_PRIVKey = "c"']
    data = MessageWriter(encrypted).message([3, *lines, "", ""])
    assert list(MessageReader([data], encrypted).ad()) == ["Name"]
    private = MessageReader([data], encrypted).ad(secrets=True)
    assert private["ClaimId"] == "a#b"
    assert b"a#b" not in MessageWriter(encrypted).message([private])


def test_a_nul_in_a_users_text_cannot_add_values():
    reader = MessageReader([MessageWriter(False).message(["a\0b", 7])], False)
    assert (reader.string(), reader.integer()) == ("a\N{REPLACEMENT CHARACTER}b", 7)


def damaged(data, dice):
    data = bytearray(data)
    for _ in range(dice.randint(1, 3)):
        start = dice.randrange(len(data))
        data[start : start + dice.randint(0, 2)] = dice.choice(
            [b"", b"\0", b"\xff", b"=", b"\1", b" "]
        )
    return bytes(data)


def ad_message(dice, encrypted):
    lines = ['Name = "slot1"', "Cpus = 4", "CPUS = 5", "List =  {1, 2}", "a=1", 'ClaimId = "#"']
    chosen = dice.sample(lines, dice.randint(1, 4))
    return MessageWriter(encrypted).message([len(chosen), *chosen, "", "", 7])


@pytest.mark.parametrize("secrets", [False, True])
@pytest.mark.parametrize("encrypted", [False, True])
def test_damaged_ads_give_a_value_or_our_error_and_the_quick_reader_agrees(
    encrypted, secrets, monkeypatch
):
    def read(data):
        with suppress(WireError):
            reader = MessageReader([data], encrypted)
            return texts(reader.ad(secrets=secrets)), reader.integer()

    dice = random.Random(6)
    messages = [damaged(ad_message(dice, encrypted), dice) for _ in range(3000)]
    quickly = list(map(read, messages))
    monkeypatch.setattr(LineCache, "read", lambda *_: None)
    assert quickly == list(map(read, messages))
    assert 1000 < quickly.count(None) < 2900


@pytest.mark.parametrize("secrets", [False, True])
@pytest.mark.parametrize("encrypted", [False, True])
def test_an_ad_that_is_sent_on_as_it_came_is_the_ad_written_afresh(encrypted, secrets):
    dice = random.Random(6)
    for _ in range(500):
        received = MessageReader([ad_message(dice, True)], True).ad(secrets=secrets)
        ad = dice.choice([received, received.overlay({"Memory": 1})])
        changes = dict.fromkeys(dice.sample(["cpus", "Group", "ClaimId"], dice.randint(0, 2)), 9)
        amended, afresh = (
            MessageReader([MessageWriter(encrypted).message([value])], encrypted)
            for value in (AmendedAd(ad, ClassAd(changes)), ad.overlay(changes))
        )
        count = afresh.integer()
        assert amended.integer() == count
        for _ in range(count + 2):
            assert amended.string().split() == afresh.string().split()
        assert amended.rest() == b""


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"GET / HTTP/1.1\r\n", "does not speak"),
        (b"\1\0\0\0\0", "does not speak"),
        (b"\1\x7f\xff\xff\xff", "limit of 1048576"),
        (b"\0\0\0\0\x40" + bytes(64) + b"\0\0\0\0\x40", "limit of 100 bytes"),
        (b"\1\0\0\0\x08abc", "hung up"),
        (b"\1\0\0\0\x03abc", "middle of a value"),
    ],
)
def test_a_bad_stream_is_refused_with_its_cause(data, cause):
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(data)
    with Channel(ours, timeout=5) as channel, pytest.raises(WireError, match=cause):
        channel.receive(limit=100).integer()


@pytest.mark.parametrize(
    ("text", "endpoint", "daemon"),
    [
        ("cm.example", "cm.example:9618", None),
        ("cm.example:9000?sock=collector", "cm.example:9000", "collector"),
        ("<10.0.0.1:9618?addrs=10.0.0.1-9618&noUDP&sock=schedd%5f1>", "10.0.0.1:9618", "schedd_1"),
        ("<[::1]:4000>", "[::1]:4000", None),
    ],
)
def test_addresses(text, endpoint, daemon):
    address = Address.parse(text)
    assert (address.endpoint, address.shared_port_id) == (endpoint, daemon)
    assert Address.parse(str(address)) == address


@pytest.mark.parametrize("text", ["", "cm:port", "cm:99999", "http://cm", "ann@cm", "[::1"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(WireError, match="not an address"):
        Address.parse(text)


def test_the_masters_bequest_is_read_and_taken_out_of_the_environment():
    environ = {
        "CONDOR_INHERIT": "16 <10.0.0.1:9618?alias=cm&noUDP&sock=master_16_8d9a> 0"
        " SharedPort:/run/condor/negotiator_16_8d9a*7*6*0*0*0*0**<>* 0",
        "CONDOR_PRIVATE_INHERIT": f"SessionKey:a#[]00 FamilySessionKey:family:b#[]{SECRET}",
    }
    master = Master.inherited(environ)
    assert (master.descriptor, master.family) == (7, Session("family:b", KEY, inherited=True))
    ours = master.address.behind_shared_port(master.shared_port_id)
    assert str(ours) == "<10.0.0.1:9618?alias=cm&noUDP&sock=negotiator_16_8d9a>"
    assert environ == {}
