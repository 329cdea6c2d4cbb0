"""Generates seeded captures with numpy: ordinary flows, a household, and floods."""

import ipaddress
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import messages

Packets = NDArray[np.void]
Integers = NDArray[np.int64]

# The live benchmark gives both ranges to lab hosts.
CLIENTS = ipaddress.ip_network("10.78.0.0/24")
INTERNET = ipaddress.ip_network("100.64.0.0/10")
SCANNER, SCANNED, FLOODED = (CLIENTS[n] for n in (251, 252, 253))

START_US = 1_700_000_000 * 10**6
FLOWS_PER_SECOND = 200
PACKETS_PER_FLOW = 20
FLOOD_PER_SECOND = 100_000
SCANNED_PORTS = 1000
ARP, TCP, UDP = 0, 6, 17
SITES = 2000
WORDS = (
    "home cloud news shop photo music video game mail smart weather travel book food sport bank"
    " light garden school market movie health city"
)
FLOODS = ("SYNs", "unique DNS names", "QUIC Initials", "ARP from random MACs")
DISTINCT_INITIALS = 4096
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16

DNS_QUESTION = b"\x00\x01" + bytes(6) + b"\x0eupdates-server\x07example\x00\x00\x01\x00\x01"
DNS_QUERY, DNS_REPLY = (b"\x00\x01" + bits + DNS_QUESTION for bits in (b"\x01\x00", b"\x81\x80"))

FIELDS = ("us", "protocol", "src", "dst", "sport", "dport", "seq", "ack", "flags", "payload")
# `message` is 0, or the bytes that the payload begins with.
PACKET = np.dtype([*((name, np.int64) for name in FIELDS), ("message", object)])
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 1)
RECORD = np.dtype(
    [
        *[(name, "<u4") for name in ("second", "microsecond", "captured", "length")],
        *[("dst_vendor", ">u2"), ("dst_mac", ">u4"), ("src_vendor", ">u2"), ("src_mac", ">u4")],
        *[(name, ">u2") for name in ("ethertype", "version", "ip_length", "id", "fragment")],
        *[("ttl", "u1"), ("protocol", "u1"), ("checksum", ">u2"), ("src", ">u4"), ("dst", ">u4")],
        *[("sport", ">u2"), ("dport", ">u2"), ("seq", ">u4"), ("ack", ">u4")],
        *[("offset", "u1"), ("flags", "u1"), ("window", ">u2"), ("tcp_checksum", ">u4")],
    ]
)


def ordinary(flows: int, part: int = 0, named: bool = False, clients: int = 250) -> Packets:
    """The clients' look-ups, UDP streams and whole TCP connections, of heavy-tailed lengths.

    Each `part` follows the one before it in time. If `named`, it is a household's traffic: each
    look-up is for one of 2,000 sites, and each flow opens with a real TLS, QUIC or HTTP message.
    """
    rng = np.random.default_rng(part)
    kind = rng.choice(3, flows, p=[0.58, 0.28, 0.14] if named else [0.70, 0.28, 0.02])
    is_tcp, is_lookup = kind == 0, kind == 1
    shortest = np.where(is_tcp, 8, 2)
    weight = np.where(is_lookup, 0, rng.lognormal(0, 1.8, flows))
    spare = flows * PACKETS_PER_FLOW - shortest.sum()
    length = shortest + rng.multinomial(spare, weight / weight.sum())
    flow = np.repeat(np.arange(flows), length)
    first = (np.cumsum(length) - length)[flow]
    step = np.arange(len(flow)) - first
    left = length[flow] - step
    tcp = is_tcp[flow]

    def so_far(amounts: Integers) -> Integers:
        before = np.cumsum(amounts) - amounts
        within: Integers = before - before[first]
        return within

    from_server = np.where(step < 5, np.isin(step, (1, 4)), rng.random(len(flow)) < 0.6)
    from_server = np.where(tcp & (left <= 3), left == 2, from_server)
    flags = np.select(
        [step == 0, step == 1, np.isin(left, (2, 3))], [SYN, SYN | ACK, FIN | ACK], ACK
    )
    sizes = rng.integers(40, 600, len(flow))
    chance = rng.random(len(flow))
    payload = np.where(from_server, np.where(chance < 0.6, 1448, sizes), sizes * (chance < 0.2))
    payload = np.where((step == 3) | ~tcp, np.maximum(payload, sizes), payload)
    payload = np.where(is_lookup[flow], np.where(from_server, 50 + sizes // 4, 40), payload)
    payload[tcp & ((step < 3) | (left <= 3))] = 0
    span_us = flows * 10**6 // FLOWS_PER_SECOND
    gap_us = np.minimum(rng.lognormal(np.log(15_000), 1, flows), 60e6 / length)[flow]
    gaps = (20 + rng.exponential(gap_us)).astype(np.int64)
    client = int(CLIENTS[1]) + rng.integers(0, clients, flows)
    servers = int(INTERNET[0]) + np.random.default_rng(0).choice(INTERNET.num_addresses, SITES)
    site = rng.zipf(1.3, flows) % SITES
    server = np.where(is_lookup, servers[0], servers[site])
    service = np.where(is_lookup, 53, rng.choice([443, 80, 8883], flows, p=[0.8, 0.15, 0.05]))
    client_port = rng.integers(32768, 61000, flows)

    packets = np.zeros(len(flow), PACKET)
    packets["message"][is_lookup[flow]] = np.array(DNS_QUERY, object)
    packets["message"][is_lookup[flow] & from_server] = np.array(DNS_REPLY, object)
    if named:
        service[kind == 2] = 443
        opening = np.flatnonzero(is_lookup[flow] | (step == 3 * tcp))
        for at, n in zip(opening.tolist(), flow[opening].tolist(), strict=True):
            answer = int(servers[site[n]]) if from_server[at] else None
            message = _opening(site_name(site[n]), n, bool(is_tcp[n]), service[n], answer)
            packets["message"][at], payload[at] = message, len(message)
    consumed = payload + (flags & (SYN | FIN) > 0)
    client_at = rng.integers(0, 2**32, flows)[flow] + so_far(consumed * ~from_server)
    server_at = rng.integers(0, 2**32, flows)[flow] + so_far(consumed * from_server)
    packets["us"] = part * (span_us + 10**8) + rng.integers(0, span_us, flows)[flow] + so_far(gaps)
    packets["protocol"] = np.where(tcp, TCP, UDP)
    packets["flags"] = flags | PSH * ((payload > 0) & (payload < 1448))
    packets["payload"] = payload
    for near, far, ours, theirs in [
        ("src", "dst", client[flow], server[flow]),
        ("sport", "dport", client_port[flow], service[flow]),
        ("seq", "ack", client_at, server_at),
    ]:
        packets[near] = np.where(from_server, theirs, ours)
        packets[far] = np.where(from_server, ours, theirs)
    packets["ack"][step == 0] = 0
    return _in_order(packets)


def site_name(site: int) -> str:
    hosts, words = ("www", "api", "cdn", "static"), WORDS.split()
    first, second = divmod(site // len(hosts), len(words))
    return f"{hosts[site % len(hosts)]}.{words[first]}{words[second]}.com"


def _opening(name: str, number: int, tcp: bool, port: int, answer: int | None) -> bytes:
    if port == 53:
        return messages.dns(name, number, answer)
    if not tcp:
        return messages.quic_hello(name, number)
    return messages.http_request(name) if port == 80 else messages.client_hello(name)


def flood(flows: int, part: int = 0, hide_scan: bool = False, kind: str = "SYNs") -> Packets:
    """One of FLOODS from forged senders, and perhaps one host scanning another."""
    rng = np.random.default_rng(part)
    packets = np.zeros(flows, PACKET)
    packets["us"] = (part * flows + np.arange(flows)) * 10**6 // FLOOD_PER_SECOND
    packets["src"] = int(INTERNET[0]) + rng.integers(0, INTERNET.num_addresses, flows)
    packets["dst"], packets["dport"] = int(FLOODED), 80
    packets["sport"] = rng.integers(1024, 65536, flows)
    packets["protocol"], packets["flags"] = TCP, SYN
    packets["seq"] = rng.integers(0, 2**32, flows)
    if kind != "SYNs":
        _disguise(packets, kind, rng)
    if hide_scan:
        probes = rng.choice(flows, SCANNED_PORTS, replace=False)
        packets["protocol"][probes], packets["payload"][probes] = TCP, 0
        packets["message"][probes] = 0
        packets["src"][probes], packets["dst"][probes] = int(SCANNER), int(SCANNED)
        packets["dport"][probes] = 1 + np.arange(SCANNED_PORTS)
    return packets


def _disguise(packets: Packets, kind: str, rng: np.random.Generator) -> None:
    """Makes a flood of SYNs into one of another kind. Names and hellos come from the LAN."""
    numbers = rng.integers(1 << 62, size=len(packets)).tolist()
    packets["protocol"], packets["dst"] = UDP, int(INTERNET[1])
    if kind == "unique DNS names":
        packets["src"], packets["dport"] = int(CLIENTS[1]), 53
        made = [messages.dns(f"{n:x}.example.org", n) for n in numbers]
    elif kind == "QUIC Initials":
        packets["src"], packets["dport"] = int(CLIENTS[1]), 443
        hellos = [messages.quic_hello("example.org", n) for n in numbers[:DISTINCT_INITIALS]]
        made = [hellos[n % len(hellos)] for n in range(len(packets))]
    else:
        packets["protocol"], packets["src"] = ARP, rng.integers(1 << 32, size=len(packets))
        made = [
            struct.pack(">6sHHII6xI", b"\0\1\x08\0\6\4", 1, 0x0200, mac, mac, int(CLIENTS[n % 250]))
            for mac, n in zip(packets["src"].tolist(), numbers, strict=True)
        ]
    packets["message"] = np.array(made, object)
    packets["payload"] = [len(message) for message in made] if packets["protocol"][0] else 6


def downloads(count: int) -> Packets:
    """Full-sized packets of eight downloads, two of them over UDP. One in eight is pushed."""
    rng = np.random.default_rng(0)
    packets = np.zeros(count, PACKET)
    flow = rng.integers(0, 8, count)
    packets["us"] = np.arange(count) * 12
    packets["src"], packets["sport"] = int(INTERNET[1]), 443
    packets["dst"], packets["dport"] = int(CLIENTS[1]), 40000 + flow
    packets["protocol"] = np.where(flow < 2, UDP, TCP)
    packets["flags"] = ACK | PSH * (rng.integers(0, 8, count) == 0)
    packets["seq"], packets["payload"] = np.arange(count) * 1460, 1460
    return packets


def write_capture(path: Path, parts: Iterable[Packets], snap_length: int = 1514) -> None:
    with path.open("wb") as capture:
        capture.write(PCAP_HEADER)
        for packets in parts:
            for start in range(0, len(packets), 50_000):
                capture.write(_records(packets[start : start + 50_000], snap_length))


def _in_order(packets: Packets) -> Packets:
    return packets[np.argsort(packets["us"], kind="stable")]


def _records(packets: Packets, snap_length: int) -> bytes:
    """Payloads are zeros but for their messages."""
    udp = packets["protocol"] == UDP
    headers = np.zeros(len(packets), RECORD)
    for name in ("protocol", "src", "dst", "sport", "dport", "seq", "ack", "flags"):
        headers[name] = packets[name]
    headers["second"], headers["microsecond"] = np.divmod(START_US + packets["us"], 10**6)
    headers["ip_length"] = np.where(udp, 28, 40) + packets["payload"]
    headers["length"] = 14 + headers["ip_length"]
    headers["captured"] = np.minimum(headers["length"], snap_length)
    for end in ("src", "dst"):
        on_lan = packets[end] >> 16 == int(CLIENTS[0]) >> 16
        headers[f"{end}_vendor"], headers[f"{end}_mac"] = 0x0200, np.where(on_lan, packets[end], 1)
    headers["ethertype"], headers["version"], headers["fragment"] = 0x0800, 0x4500, 0x4000
    headers["ttl"], headers["offset"], headers["window"] = 64, 0x50, 65535
    # UDP keeps its length where TCP has its sequence number.
    headers["seq"][udp] = (8 + packets["payload"][udp]) << 16
    arp = packets["protocol"] == ARP
    headers["ethertype"][arp], headers["src_mac"][arp] = 0x0806, packets["src"][arp]
    headers["dst_vendor"][arp], headers["dst_mac"][arp] = 0xFFFF, 0xFFFFFFFF
    octets = headers.view(np.uint8).reshape(len(packets), RECORD.itemsize)
    total = octets[:, 30:50].copy().view(">u2").sum(axis=1)
    total = (total & 0xFFFF) + (total >> 16)
    headers["checksum"] = ~(total + (total >> 16)) & 0xFFFF

    sizes = 16 + headers["captured"].astype(np.int64)
    records = np.zeros(sizes.sum(), np.uint8)
    starts = np.cumsum(sizes) - sizes
    records[starts[:, None] + np.arange(RECORD.itemsize)] = octets
    written = bytearray(records)
    begins, ends = starts + 16 + np.select([arp, udp], [14, 42], 54), starts + sizes
    for at in np.flatnonzero(packets["message"] != 0).tolist():
        message = packets["message"][at][: ends[at] - begins[at]]
        written[begins[at] : begins[at] + len(message)] = message
    return bytes(written)
