import random
import struct

import pytest
from scapy.layers.inet import IP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, fragment6
from tests.capture.crafting import ether, pcap, tcp, timed, tunnels, udp, visit
from tests.decode.scanning import attacks, batch, demo, scanned, taken
from tests.flows.metering import convert

from edgeward.decode.frames import Decoder
from edgeward.firewall.measures import propose
from edgeward.flows.rows import VERIFIED
from edgeward.flows.snapshot_meter import SnapshotMeter
from edgeward.net.packets import TUNNEL_NAMES

SWITCH, SENSOR, OUTSIDER = "10.9.9.1", "10.9.9.2", "203.0.113.9"
OUTERS = {4: IP(src=SWITCH, dst=SENSOR), 6: IPv6(src="fd00::1", dst="fd00::2")}
SAME = ["src_lo", "dst_lo", "src_port", "dst_port", "flags", "payload", "sequence"]


def wrapped(frame, kind="vxlan", outer=OUTERS[4]):
    return ether(src="02:00:00:00:09:01", dst="02:00:00:00:09:02") / outer / tunnels(frame)[kind]


def in_vxlan(records, source=SWITCH):
    """Faster than Scapy, for thousands of frames."""
    head = bytearray(bytes(wrapped(tcp(), outer=IP(src=source, dst=SENSOR)))[:50])
    made = []
    for number, (time_us, frame) in enumerate(records):
        struct.pack_into("!HH", head, 16, 36 + len(frame), number % 65536)
        struct.pack_into("!H", head, 34, 49152 + sum(frame[26:38]))
        made.append((time_us, bytes(head) + frame))
    return made


@pytest.mark.parametrize("version", OUTERS)
@pytest.mark.parametrize("kind", tunnels(tcp()))
def test_a_tunnel_gives_the_packets_that_it_carries(kind, version):
    plain, _ = taken(timed(visit()))
    frames = [bytes(wrapped(frame, kind, OUTERS[version])) for frame in visit()]
    (first, *inner), intake = taken(timed(frames))
    assert not first["tunnel"]  # nobody has answered yet
    bare = kind in ("gre", "erspan 3 ip")
    for packet, clean in zip(inner, plain, strict=True):
        assert packet[SAME] == clean[SAME]
        assert TUNNEL_NAMES[packet["tunnel"]].lower() in kind.split()
        assert packet["length"] == clean["length"] - 14 * bare
        assert packet["dst_mac"] == (0 if bare else clean["dst_mac"])
        assert len(frames[packet["frame"]]) - packet["headers_end"] == clean["payload"]
    assert "9 packets came in tunnels" in intake.warnings()[0]


@pytest.mark.parametrize("version", OUTERS)
@pytest.mark.parametrize("kind", ["vxlan", "erspan 2"])
def test_an_outer_packet_in_fragments_is_one_inner_packet(kind, version):
    carried = tunnels(tcp(size=1460))[kind]
    pieces = fragment(OUTERS[4] / carried, 600)
    if version == 6:
        pieces = fragment6(OUTERS[6] / IPv6ExtHdrFragment(id=7) / carried, 700)
    opening = [wrapped(frame, kind, OUTERS[version]) for frame in visit()[:2]]
    packets, _ = taken(timed([*opening, *(ether() / piece for piece in pieces)]))
    assert packets[3:][["payload", "length"]].tolist() == [(1460, 1514)]


def test_a_flood_cannot_hide_among_the_fragments_of_a_tunnel_packet():
    first, later = (ether() / p for p in fragment(OUTERS[4] / tunnels(tcp(size=900))["vxlan"], 600))
    packets, _ = taken(timed([*map(wrapped, visit()[:2]), first, *[bytes(later)] * 100], 20_000))
    assert len(packets[4:]) == 99


@pytest.mark.parametrize(("depth", "reached"), [(3, True), (4, False)])
def test_three_tunnels_within_each_other_are_opened(depth, reached):
    frame = tcp("S")
    for _ in range(depth):
        frame = wrapped(frame)
    packets, intake = taken(timed([frame]))
    assert (80 in packets["dst_port"]) == reached
    assert ("more than three" in intake.warnings()[-1]) != reached


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_frame_that_is_cut_inside_its_tunnels_is_skipped_only_if_it_gave_nothing(depth):
    frame = tcp("S", size=200)
    for _ in range(depth):
        frame = wrapped(frame)
    for snap in range(14, 200):
        decoder = Decoder()
        packets = decoder.decode(batch(timed([frame]), snap=snap))
        assert sum(decoder.skipped().values()) == (not len(packets)), snap


def test_mirrored_attacks_are_found_and_justify_no_block():
    alerts, warnings = scanned([batch(in_vxlan(demo()))])
    assert sorted((a.attack_class, a.dest_ip) for a in alerts) == attacks([batch(demo())])
    assert len(alerts) == 3
    for alert in alerts:
        assert "inside VXLAN" in alert.reason
        assert not alert.verified
        assert not propose(alert, lambda _: False)
    assert f"VXLAN from {SWITCH} to {SENSOR}" in warnings


def junk(number):
    return random.Random(number).randbytes(80)


def scattered(number, frame=bytes(udp(40))):  # noqa: B008
    return frame[:26] + random.Random(number).randbytes(8) + frame[34:]


def framed(number, frame=bytes(udp(40))):  # noqa: B008
    return frame[:18] + number.to_bytes(2) + frame[20:]


def conversation(number, frames=(bytes(tcp(size=99)), bytes(tcp(size=99, back=True)))):  # noqa: B008
    return framed(number, frames[number % 2])


@pytest.mark.parametrize(
    ("contents", "source", "open_tunnels"),
    [
        *((contents, SWITCH, True) for contents in (junk, scattered, framed)),
        (conversation, OUTSIDER, True),
        (conversation, SWITCH, False),
    ],
)
def test_a_flood_in_a_tunnels_clothes_is_a_flood(contents, source, open_tunnels):
    flood = in_vxlan(timed(map(contents, range(6000)), 50), source)
    alerts, _ = scanned([batch(flood)], open_tunnels)
    outer = [(a.attack_class, a.src_ip, a.dest_ip) for a in alerts if not a.tunnel]
    assert outer == [("udp_flood", source, SENSOR)]
    assert open_tunnels or len(alerts) == 1


def test_inner_packets_neither_join_nor_prove_the_flow_that_they_name():
    shake = [tcp("S"), tcp("SA", back=True, seq=9), tcp("A", ack=10)]
    shake[1].src = "02:00:00:00:00:03"
    packets, _ = taken(timed([*shake, *map(wrapped, shake)]))
    meter = SnapshotMeter("corrected", ["fwd_packets"], 16)
    (rows,) = [*meter.feed(packets), *meter.finish()]
    ended = rows.ended[rows.ended["dst_port"] == 80]
    found = {(bool(r["tunnel"]), r["packets"], bool(r["marks"] & VERIFIED)) for r in ended}
    assert found == {(False, 2, True), (True, 2, False)}


def test_flows_keeps_the_outer_rows_and_says_so():
    rows, summary = convert(pcap(timed(map(wrapped, visit()))))
    assert [(row["dst_port"], row["fwd_packets"]) for row in rows] == [(4789, 9)]
    assert f"9 packets came in tunnels, the latest in VXLAN from {SWITCH}" in summary
    other = ether() / OUTERS[4] / UDP(sport=5, dport=4789) / bytes(60)
    assert "tunnel" not in convert(pcap(timed([other])))[1]
