"""Finds the packets that carry names, and hands each to its parser. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.dhcp import read_dhcp, read_dhcpv6
from cython.cimports.edgeward.decode.dns import (
    IS_RESPONSE,
    is_lookup,
    read_dns,
    read_dns_stream,
    starts_lookup,
)
from cython.cimports.edgeward.decode.http import method_size, read_request, read_ssdp
from cython.cimports.edgeward.decode.json_rpc import read_call
from cython.cimports.edgeward.decode.mdns import read_mdns
from cython.cimports.edgeward.decode.name_reader import OPENINGS, UNDECIDED, UNKNOWN
from cython.cimports.edgeward.decode.name_rows import memory_of
from cython.cimports.edgeward.decode.name_writer import (
    CUT_SHORT,
    DHCP,
    DHCPV6,
    DNS,
    DONE,
    HTTP,
    INCOMPLETE,
    INVALID,
    JSON_RPC,
    LLMNR,
    MALFORMED,
    MDNS,
    MORE,
    NDP,
    NETBIOS,
    OVER_LIMIT,
    QUIC,
    SSDP,
    TLS,
    NameWriter,
)
from cython.cimports.edgeward.decode.ndp import REDIRECT, ROUTER_SOLICITATION, read_ndp
from cython.cimports.edgeward.decode.netbios import read_datagram_service, read_name_service
from cython.cimports.edgeward.decode.quic import QuicReader, starts_initial
from cython.cimports.edgeward.decode.spans import Span, part, rest, span, u8, u16
from cython.cimports.edgeward.decode.streams import (
    STREAM_BYTES,
    STREAM_SETS,
    Stream,
    Streams,
    consume,
    insert,
)
from cython.cimports.edgeward.decode.tls import HANDSHAKE, read_records, starts_hello
from cython.cimports.edgeward.net.records import (
    ACK,
    ICMPV6,
    PSH,
    SYN,
    TCP,
    UDP,
    WHOLE,
    Frame,
    Packet,
    mix,
    warm,
)
from numpy.typing import NDArray

from edgeward.capture.batch import FRAME, Batch
from edgeward.decode.names import Names
from edgeward.net.packets import PACKET

FRAME_BYTES = cython.declare(cython.longlong, cython.sizeof(Frame))
PACKET_BYTES = cython.declare(cython.longlong, cython.sizeof(Packet))


class NameReader:
    """A bulk packet is dismissed by its packet record alone, without a look at its bytes."""

    def __init__(self) -> None:
        self.openings: Any
        self.out = NameWriter()
        self.streams = Streams(self.out)
        self.quic = QuicReader(self.out)
        self.seed = int.from_bytes(os.urandom(8))

    def read(self, batch: Batch, packets: NDArray[np.void]) -> Names:
        """The records in `packets`, which were decoded from `batch`; valid until the next call."""
        if batch.frames.dtype != FRAME or packets.dtype != PACKET:
            raise TypeError("names are read from frame and packet records")
        self.out.clear()
        self.data, self.frames = memory_of(batch.data), memory_of(batch.frames)
        self.run(memory_of(packets))
        names: Names = self.out.names()
        return names

    def dropped(self) -> dict[str, int]:
        """Messages and records that were not read in full, by reason."""
        return dict(self.out.dropped())

    def run(self, rows: Span) -> int:
        count = rows.size // PACKET_BYTES
        warm(self.openings, cython.sizeof(self.openings), count)
        for i in range(count):
            packet = cython.cast(cython.pointer(Packet), rows.start) + i
            if packet.kind != WHOLE:
                continue
            self.index, self.remaining = i, count - i - 1
            if packet.protocol == TCP:
                key = self.key(packet, False)
                if self.concerns(packet, key):
                    self.tcp(packet, key)
            elif packet.protocol == UDP:
                via = udp_protocol(packet)
                if via != UNKNOWN:
                    self.udp(packet, via)
                elif starts_lookup(packet.sequence) and is_lookup(self.payload_of(packet)):
                    self.udp(packet, DNS)
            elif packet.protocol == ICMPV6 and ROUTER_SOLICITATION <= packet.icmp_type <= REDIRECT:
                self.neighbour_discovery(packet)
        return 0

    def frame_of(self, packet: Packet) -> Span:
        row = part(self.frames, packet.frame * FRAME_BYTES, FRAME_BYTES)
        if row.size < FRAME_BYTES:
            raise IndexError("the packets are not from this batch")
        frame = cython.cast(cython.pointer(Frame), row.start)
        return part(self.data, frame.offset, frame.captured)

    def payload_of(self, packet: Packet) -> Span:
        return part(self.frame_of(packet), packet.headers_end, packet.payload)

    def key(self, packet: Packet, reverse: bool) -> Any:
        """A keyed hash of one direction of a connection; never 0."""
        seed = self.seed ^ packet.tunnel
        source = mix(seed + packet.src_port + (packet.src_hi << 16), packet.src_lo)
        destination = mix(seed + packet.dst_port + (packet.dst_hi << 16), packet.dst_lo)
        return (destination - source if reverse else source - destination) | 1

    def start(self, packet: Packet, via: int) -> None:
        self.out.start(packet, self.index, self.remaining)
        self.out.shared.via = via

    def finish(self, packet: Packet, payload: Span, outcome: int) -> None:
        if outcome != DONE:
            cut = outcome >= MORE and payload.size < packet.payload
            self.out.drops[CUT_SHORT if cut else MALFORMED] += 1

    def neighbour_discovery(self, packet: Packet) -> int:
        message = part(self.frame_of(packet), packet.headers_end - 8, 8 + packet.payload)
        self.start(packet, NDP)
        outcome = read_ndp(self.out, message, packet.hops)
        self.finish(packet, self.payload_of(packet), outcome)
        return 0

    def udp(self, packet: Packet, via: int) -> int:
        payload = self.payload_of(packet)
        self.start(packet, via)
        if via in (DNS, LLMNR):
            outcome = read_dns(self.out, payload)
            if outcome == DONE and u16(payload, 2) & IS_RESPONSE and u16(payload, 6):
                self.quic.budget.know(packet.dst_hi, packet.dst_lo, packet.time_us)
        elif via == QUIC:
            key, reverse = self.key(packet, False), self.key(packet, True)
            outcome = self.quic.read(packet, payload, key, reverse)
        elif via == MDNS:
            outcome = read_mdns(self.out, payload)
        elif via == SSDP:
            outcome = read_ssdp(self.out, payload)
        elif via == DHCP:
            outcome = read_dhcp(self.out, payload)
        elif via == DHCPV6:
            outcome = read_dhcpv6(self.out, payload)
        elif packet.dst_port == 138 or packet.src_port == 138:
            outcome = read_datagram_service(self.out, payload)
        else:
            outcome = read_name_service(self.out, payload)
        self.finish(packet, payload, outcome)
        return 0

    def concerns(self, packet: Packet, key: int) -> Any:
        """A first sieve for TCP with no branch, as the kind of each packet cannot be predicted."""
        opens = self.openings[(key >> 32) % OPENINGS].tag == cython.cast(cython.uint, key)
        dns = (packet.src_port == 53) + (packet.dst_port == 53)
        capital = cython.cast(cython.uchar, packet.lead - ord("A")) < 26
        begins = capital + (packet.lead == ord("{")) + (packet.lead == HANDSHAKE)
        followed = opens + dns + self.streams.crowds[(key >> 32) % STREAM_SETS]
        return (packet.flags & SYN) + begins + (packet.payload != 0) * followed

    def tcp(self, packet: Packet, key: int) -> int:
        opening = cython.address(self.openings[(key >> 32) % OPENINGS])
        tag = cython.cast(cython.uint, key)
        sequence = packet.sequence
        if packet.flags & SYN:
            sequence += 1
            if not packet.flags & ACK or packet.src_port == 53:
                opening.tag, opening.sequence = tag, sequence
            if not packet.payload:
                return 0
        stream = self.streams.find(key, packet.time_us)
        first = False
        ahead = sequence - opening.sequence
        if opening.tag == tag and ahead < STREAM_BYTES:
            opening.tag = 0
            first = ahead == 0
            if stream:
                if first:  # the stream is of an earlier connection between the same ports
                    self.streams.abandon(stream, INCOMPLETE)
                    stream = cython.NULL
            elif ahead:  # it has overtaken the first segment, which may prove to be a hello
                stream = self.streams.open(key, packet.time_us, opening.sequence, UNDECIDED)
        dns = packet.src_port == 53 or packet.dst_port == 53
        if stream != cython.NULL or first or packet.hint or packet.flags & PSH or dns:
            self.segment(packet, key, sequence, stream, first)
        return 0

    def segment(self, packet: Packet, key: int, sequence: int, stream: Stream, first: bool) -> int:
        payload = self.payload_of(packet)
        via = tcp_protocol(packet, payload, first)
        if stream:
            at = sequence - stream.base
            # A gap that is never filled must not hide the messages after it.
            whole = via >= 0 and (via != DNS or u16(payload, 0) + 2 == payload.size)
            if not whole or -STREAM_BYTES < at <= stream.filled:
                self.extend(packet, payload, stream, at)
                return 0
            self.streams.abandon(stream, INCOMPLETE)
        if via == UNKNOWN:
            return 0
        cut = payload.size < packet.payload
        outcome = self.parse(packet, via, payload, False, cut)
        if via == DNS and outcome == packet.payload:
            return 0
        if outcome < MORE or cut:
            self.finish(packet, payload, outcome)
            return 0
        stream = self.streams.open(key, packet.time_us, sequence + outcome, via)
        stream.resumed = outcome > MORE
        insert(stream, 0, rest(payload, outcome))
        return 0

    def extend(self, packet: Packet, payload: Span, stream: Stream, at: int) -> None:
        before = stream.filled
        if not insert(stream, at, payload):
            self.streams.abandon(stream, INCOMPLETE if stream.early else OVER_LIMIT)
            return
        if stream.filled == before:
            return
        joined = span(stream.bytes, stream.filled)
        if stream.via == UNDECIDED:
            stream.via = tcp_protocol(packet, joined, True)
        cut = payload.size < packet.payload
        outcome = self.parse(packet, stream.via, joined, stream.resumed, cut)
        if outcome > MORE:
            consume(stream, outcome)
            if stream.via == DNS and outcome == joined.size and not stream.early:
                outcome = DONE
        if outcome == DONE:
            self.streams.close(stream)
        elif stream.filled == STREAM_BYTES:
            self.streams.abandon(stream, OVER_LIMIT)
        elif outcome == INVALID or cut:
            self.streams.abandon(stream, MALFORMED if outcome == INVALID else CUT_SHORT)

    def parse(self, packet: Packet, via: int, stream: Span, resumed: bool, cut: bool) -> Any:
        if via < 0:
            return MORE if via == UNDECIDED else DONE
        self.start(packet, via)
        if via == TLS:
            return read_records(self.out, stream)
        if via == HTTP:
            return read_request(self.out, stream, resumed)
        if via == DNS:
            room = stream.size if cut else STREAM_BYTES
            return read_dns_stream(self.out, stream, room)
        return read_call(self.out, stream)


def udp_protocol(packet: Packet) -> Any:
    """The lower port is taken for the service, since a client may happen to use 5353 or 1900."""
    low, high = min(packet.src_port, packet.dst_port), max(packet.src_port, packet.dst_port)
    via = port_protocol(low)
    if via == UNKNOWN and low >= 1024:
        via = port_protocol(high)
    if via != UNKNOWN:
        return via
    if packet.sequence == 0x48545450:  # "HTTP": many devices answer a search from another port
        return SSDP
    return QUIC if starts_initial(packet.sequence) else UNKNOWN


def port_protocol(port: int) -> Any:
    if port == 53:
        return DNS
    if port in (67, 68):
        return DHCP
    if port in (137, 138):
        return NETBIOS
    if port in (546, 547):
        return DHCPV6
    if port == 1900:
        return SSDP
    if port == 5353:
        return MDNS
    return LLMNR if port == 5355 else UNKNOWN


def tcp_protocol(packet: Packet, start: Span, first: bool) -> Any:
    """`first` says that these bytes open the connection, so a very short start is waited for."""
    if starts_hello(start):
        return TLS
    if packet.src_port == 53 or packet.dst_port == 53:
        return DNS
    method = method_size(start)
    if method >= 3 and u8(start, method) == ord(" "):
        return HTTP
    if u8(start, 0) == ord("{") and u8(start, 1) in (0x0A, 0x0D, 0x20, 0x22):  # a blank or a quote
        return JSON_RPC
    if first and (method == start.size or (start.size < 6 and u8(start, 0) == HANDSHAKE)):
        return UNDECIDED
    return UNKNOWN
