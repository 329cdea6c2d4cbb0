"""Each case in docs/flow-features.md: links, tunnels, and where CICFlowMeter is wrong."""

import pytest
from scapy.layers.inet import ICMP, TCP, UDP, fragment
from scapy.layers.inet6 import (
    ICMPv6EchoReply,
    ICMPv6EchoRequest,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrHopByHop,
    fragment6,
)
from scapy.layers.l2 import GRE, Dot1Q
from scapy.layers.vxlan import VXLAN
from tests.capture.crafting import (
    CLIENT,
    CLIENT6,
    SERVER,
    SERVER6,
    START_US,
    arp,
    ether,
    ip,
    ip6,
    pcap,
    tcp,
    timed,
    udp,
    wrappings,
)
from tests.flows.metering import convert, flows, pick

SEGMENT = TCP(sport=40000, dport=80, flags="PA") / bytes(100)
ENDS = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
both_dialects = pytest.mark.parametrize("dialect", ["corrected", "legacy"])


@pytest.mark.parametrize("network", [ip(), ip6()], ids=["IPv4", "IPv6"])
def test_every_link_gives_the_same_flow(network):
    for name, (link_type, frame) in wrappings(network / SEGMENT).items():
        found = pick(flows(frame, link_type=link_type), *ENDS, "fwd_bytes")
        assert found == [(network.src, 40000, network.dst, 80, 6, 100)], name


@both_dialects
def test_ipv6_is_metered_behind_its_extension_headers(dialect):
    frame = ether() / ip6() / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt() / SEGMENT
    found = pick(flows(frame, frame, dialect=dialect), *ENDS, "fwd_bytes", "fwd_header_bytes")
    assert found == [(CLIENT6, 40000, SERVER6, 80, 6, 200, 40)]


@both_dialects
def test_arp_is_never_read_as_ip(dialect):
    """Read from its first byte, a frame to such an address looks like IPv4."""
    frame = arp()
    frame.dst = "45:00:00:2a:00:00"
    rows, summary = convert(pcap(timed([frame, frame])), dialect)
    assert (rows, summary) == ([], "0 flows from 2 packets; skipped 2 not IP")


@both_dialects
@pytest.mark.parametrize("link", [ether(), ether() / Dot1Q(vlan=5)], ids=["plain", "VLAN"])
def test_padding_is_not_payload(dialect, link):
    frame = bytes(link / ip() / TCP(flags="A")).ljust(64, b"\0")
    assert pick(flows(frame, frame, dialect=dialect), "fwd_packets", "fwd_bytes") == [(2, 0)]


@both_dialects
def test_a_short_snap_length_changes_nothing(dialect):
    frames = tcp("PA", 1400, options=[("Timestamp", (1, 2))]), tcp("PA", 900, back=True)
    (row,) = flows(*frames, dialect=dialect, snap=54)
    assert [row] == flows(*frames, dialect=dialect)
    assert (row["fwd_bytes"], row["bwd_bytes"]) == (1400, 900)


def test_a_snap_length_that_hides_the_ports_is_reported():
    rows, summary = convert(pcap(timed([tcp()]), snap=36))
    assert pick(rows, *ENDS) == [(CLIENT, 0, SERVER, 0, 0)]
    assert "1 packets had no ports" in summary


@both_dialects
@pytest.mark.parametrize("version", [4, 6])
def test_later_fragments_join_the_flow_of_their_first(dialect, version):
    datagram = UDP(sport=7, dport=9) / bytes(3000)
    parts = fragment(ip() / datagram, 1400) if version == 4 else fragment6(ip6() / datagram, 1400)
    rows = flows(*parts, link_type=101, dialect=dialect)
    columns = "src_port", "dst_port", "protocol", "fwd_packets", "fwd_bytes", "fwd_header_bytes"
    assert pick(rows, *columns) == [(7, 9, 17, 3, 3000, 8)]


def test_interleaved_datagrams_keep_their_fragments():
    cut = [fragment(ip(id=n) / UDP(sport=n, dport=9) / bytes(16), 16) for n in range(1, 201)]
    rows = flows(*(parts[0] for parts in cut), *(parts[1] for parts in cut), link_type=101)
    assert pick(rows, "src_port", "fwd_bytes") == [(n, 16) for n in range(1, 201)]


def test_a_fragment_ahead_of_its_first_is_reported():
    parts = fragment(ip() / UDP(sport=7, dport=9) / bytes(16), 16)
    rows, summary = convert(pcap(timed(parts[::-1]), 101))
    assert pick(rows, "protocol", "fwd_packets") == [(0, 1), (17, 1)]
    assert "a fragment without its first" in summary


@both_dialects
@pytest.mark.parametrize("network", [ip(len=0), ip6(plen=0)], ids=["IPv4", "IPv6"])
def test_an_ip_length_of_zero_means_the_whole_frame(dialect, network):
    frame = bytes(ether() / network / SEGMENT) + bytes(80_000)
    rows = flows(frame, frame, dialect=dialect, snap=200)
    assert pick(rows, "dst_port", "fwd_packets", "fwd_bytes") == [(80, 2, 2 * 80_100)]


@both_dialects
def test_a_host_that_talks_to_itself_has_two_directions(dialect):
    ask, answer = (ip(dst=CLIENT) / UDP(sport=a, dport=b) for a, b in ((7, 9), (9, 7)))
    rows = flows(ask, answer, link_type=101, dialect=dialect)
    assert pick(rows, "src_port", "fwd_packets", "bwd_packets") == [(7, 1, 1)]


@pytest.mark.parametrize(
    ("tunnel", "ends"),
    [
        (ip() / GRE(), (0, 0, 0)),
        (ip(proto=50), (0, 0, 0)),
        (ip() / UDP(sport=7, dport=4789) / VXLAN() / ether(), (7, 4789, 17)),
        (ip(), (40000, 80, 6)),
    ],
    ids=["GRE", "ESP", "VXLAN", "IPv4 in IPv4"],
)
def test_a_tunnel_is_a_flow_between_its_outer_addresses(tunnel, ends):
    rows = flows(tunnel / ip(src="10.0.0.1", dst="10.0.0.2") / SEGMENT, link_type=101)
    assert pick(rows, *ENDS) == [(CLIENT, ends[0], SERVER, *ends[1:])]


def test_icmp_flows_are_cut_by_type_and_code():
    ping, pong = ip() / ICMP(type=8), ip(True) / ICMP(type=0)
    refusal = ip(True) / ICMP(type=3, code=3) / ip() / UDP(sport=7, dport=9)
    ping6, pong6 = ip6() / ICMPv6EchoRequest(), IPv6(src=SERVER6, dst=CLIENT6) / ICMPv6EchoReply()
    rows = flows(ping, pong, ping, refusal, ping6, pong6, link_type=101)
    assert pick(rows, *ENDS, "icmp_type", "icmp_code", "fwd_packets", "bwd_packets") == [
        (CLIENT, 0, SERVER, 0, 1, 8, 0, 2, 1),
        (SERVER, 0, CLIENT, 0, 1, 3, 3, 1, 0),
        (CLIENT6, 0, SERVER6, 0, 58, 128, 0, 1, 1),
    ]
    rows = flows(ping, pong, refusal, refusal, link_type=101, dialect="legacy")
    assert pick(rows, *ENDS) == [(CLIENT, 0, SERVER, 0, 0), (SERVER, 7, CLIENT, 9, 17)]


@pytest.mark.parametrize(
    ("time_us", "corrected", "legacy"),
    [
        (START_US, "2023-11-14 22:13:20", "14/11/2023 10:13:20"),
        (START_US + 120_000, "2023-11-14 22:13:20.120", "14/11/2023 10:13:20"),
        (7, "1970-01-01 00:00:00.000007", "01/01/1970 12:00:00"),
        ((2**32 - 2) * 10**6, "2106-02-07 06:28:14", "07/02/2106 06:28:14"),
    ],
)
def test_timestamps(time_us, corrected, legacy):
    capture = pcap(timed([udp(), udp()], start_us=time_us))
    assert pick(convert(capture)[0], "timestamp") == [(corrected,)]
    assert pick(convert(capture, "legacy")[0], "timestamp") == [(legacy,)]


@pytest.mark.parametrize(("between", "found"), [(2**18 - 1, 1), (2**19, 0)])
def test_retransmissions_are_found_within_the_stated_window(between, found):
    record = pcap([(START_US, tcp(port=1))])[24:]
    # Other packets differ in their sequence number, and this many put the first at a set's end.
    others = [record[:54] + n.to_bytes(4) + record[58:] for n in range(2**18 - 1 + between)]
    header, repeated = pcap([]), pcap([(START_US, tcp())])[24:]
    parts = [header, *others[: 2**18 - 1], repeated, *others[2**18 - 1 :], repeated]
    rows, _ = convert(b"".join(parts))
    assert pick(rows, "src_port", "total_retrans") == [(1, 0), (40000, found)]
