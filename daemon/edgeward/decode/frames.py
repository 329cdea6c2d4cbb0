"""Turns frames into packet records. Compiled, and every read of a frame is bounds-checked."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.echo import echo_summary, is_echo_reply, is_echo_request
from cython.cimports.edgeward.decode.frames import (
    AHEAD,
    CARRIED,
    CUT_SHORT,
    DECODED,
    FOREIGN_LINK,
    HINT_BYTES,
    JUMBO,
    MALFORMED,
    MAX_HALVES,
    NESTING,
    NOT_IP,
    SHORT_SNAP,
    WAYS,
)
from cython.cimports.edgeward.decode.payload_kind import HINTED, payload_hint
from cython.cimports.edgeward.decode.spans import span
from cython.cimports.edgeward.decode.tunnels import (
    BRIDGED,
    Contents,
    Conversations,
    may_be_tunnel,
    read_tunnel,
)
from cython.cimports.edgeward.net.records import (
    ARP,
    CACHE_LINE,
    FRAGMENT,
    ICMP,
    ICMPV6,
    SCTP,
    STRAY,
    SYN,
    TCP,
    TLS,
    UDP,
    WHOLE,
    Packet,
    big16,
    big32,
    mix,
    prefetch,
)
from cython.cimports.edgeward.net.views import View, frame_at, frames_of
from cython.cimports.libc.string import memset
from numpy.typing import NDArray

from edgeward.base.format import counted
from edgeward.base.memory import table_memory
from edgeward.capture.batch import Batch
from edgeward.net.packets import PACKET, TUNNEL_NAMES, address_text

SKIP_REASONS = ("not_ip", "unsupported_link", "cut_short", "malformed")
BLANK = cython.declare(Packet)  # copying it is quicker than a call of memset
SNAP = cython.declare(cython.longlong, 0xAAAA0300)
MAPPED = cython.declare(cython.longlong, 0xFFFF00000000)


class Decoder:
    """The decoder of one stream of frames.

    With `detecting` off it reads as CICFlowMeter does: tunnels stay shut, and a packet whose
    transport header was cut off is given without ports.
    """

    def __init__(self, detecting: bool = True) -> None:
        self.detecting = self.open_tunnels = detecting
        self.conversations = Conversations()
        self.last_carrier = np.zeros(1, PACKET)  # an outer packet, with its contents' `tunnel`
        self.carrier: Any = self.last_carrier
        self.tunnelled = self.too_deep = 0  # frames
        self.headless = 0  # frames whose headers a short snap length cut
        self.shortened = 0  # DNS answers and TLS hellos that a short snap length cut
        self.unread = 0  # TCP packets whose first words were cut off
        self.packets = np.empty(0, PACKET)
        self.outcomes = np.zeros(CARRIED + 1, np.int64)
        self.fragments = table_memory(
            (4096, WAYS, 2), np.uint64
        )  # tag; bytes owed, protocol, ports
        self.halves = np.zeros((1024, 3), np.uint64)  # tag; 8 bytes of a TCP header; their end
        self.waiting = 0  # halves that gave no packet, and whose other half has not come
        self.seed = int.from_bytes(os.urandom(8))
        self.frames = self.bytes = self.arps = self.strays = 0

    def decode(self, batch: Batch) -> NDArray[np.void]:
        """The batch's IP and ARP packets; valid until the next call.

        A frame of a tunnel may give both the outer packet and the inner one (see tunnels.py).
        """
        needed = len(batch.frames) * (1 + NESTING * self.open_tunnels)
        if len(self.packets) < needed:
            self.packets = table_memory(2 * needed, PACKET)
            self.out: Any = self.packets
        self.data: Any = batch.data
        return self.packets[: self.run(frames_of(batch.frames))]

    def skipped(self, arp: bool = False) -> dict[str, int]:
        """Frames that gave no packet, by reason; `arp` is for callers with no use for ARP."""
        counts = dict(zip(SKIP_REASONS, np.asarray(self.outcomes)[1:CARRIED].tolist(), strict=True))
        counts["not_ip"] += self.arps if arp else 0
        return counts

    def carried(self) -> int:
        """Later fragments of tunnel packets, which the first one's inner packet stands for."""
        return int(self.outcomes[CARRIED])

    def tunnel_text(self) -> str:
        """How much was seen in tunnels, and between whom."""
        last = self.last_carrier[0]
        source = address_text(int(last["src_hi"]), int(last["src_lo"]))
        target = address_text(int(last["dst_hi"]), int(last["dst_lo"]))
        return (
            f"{counted(self.tunnelled, 'packet')} came in tunnels, the latest in "
            f"{TUNNEL_NAMES[last['tunnel']]} from {source} to {target}"
        )

    def run(self, frames: View) -> int:
        count, first = 0, cython.address(self.data[0]) if len(self.data) else cython.NULL
        for i in range(frames.count):
            frame = frame_at(frames, i)
            coming = first + frame_at(frames, min(i + AHEAD, frames.count - 1)).offset
            prefetch(coming)
            prefetch(coming + CACHE_LINE)
            self.packet: Packet = cython.address(self.out[count])
            self.packet[0] = BLANK
            self.packet.time_us = frame.time_us
            self.packet.frame = i
            self.packet.length = frame.length
            self.packet.interface = frame.interface
            self.start: int = frame.offset
            self.end: int = frame.offset + frame.captured
            self.wire_end: int = frame.offset + frame.length
            self.short_snap = (
                self.end < min(self.wire_end, self.start + SHORT_SNAP) and self.detecting
            )
            self.unfinished: Any = cython.NULL
            outcome = self.link(frame.link_type, frame.offset)
            self.outcomes[outcome] += 1
            self.bytes += frame.length
            self.strays += self.packet.kind == STRAY
            if outcome == DECODED:
                if self.short_snap:
                    self.shortened += self.packet.src_port == 53 or self.packet.hint == TLS
                count = self.unwrap(count + 1) if may_be_tunnel(self.packet) else count + 1
            else:
                self.headless += outcome == CUT_SHORT and self.short_snap
        self.frames += frames.count
        return count

    def unwrap(self, count: int) -> int:
        """Decodes what the last of `count` packets carries, and returns their new number."""
        for depth in range(NESTING + 1):
            outer = cython.address(self.out[count - 1])
            if not may_be_tunnel(outer):
                break
            contents = Contents(self.start + outer.headers_end, 0)
            stop = contents.at + outer.payload
            self.end = min(self.end, stop)
            kind = read_tunnel(self.data, outer, self.end, cython.address(contents))
            if not kind:
                cut = self.snapped(stop) and self.start + outer.headers_end + 24 > self.end
                return self.give_up(count) if cut else count
            if not depth:
                self.tunnelled += 1
                self.carrier[0] = outer[0]
                self.carrier[0].tunnel = kind
            self.too_deep += depth == NESTING
            if depth == NESTING or not self.open_tunnels:
                break
            inner = self.packet = cython.address(self.out[count])
            memset(inner, 0, cython.sizeof(Packet))
            inner.time_us = outer.time_us
            inner.frame = outer.frame
            inner.interface = outer.interface
            inner.tunnel = outer.tunnel or kind
            # Of a first fragment, only the inner header tells how long the contents are.
            rest = self.unfinished
            self.unfinished = cython.NULL
            self.wire_end = max(contents.at + JUMBO, stop) if rest else stop
            if contents.ether_type == BRIDGED:
                outcome = self.ethernet(contents.at)
            else:
                outcome = self.ether(contents.ether_type, contents.at)
            if outcome != DECODED:
                cut = outcome == CUT_SHORT and self.snapped(stop)
                return self.give_up(count) if cut else count
            self.wire_end = max(self.start + inner.headers_end + inner.payload, stop)
            inner.length = self.wire_end - contents.at
            if self.conversations.explain(outer, inner):
                outer[0] = inner[0]
                if rest:
                    rest[0] |= cython.cast(cython.ulonglong, self.wire_end - stop + 1) << 40
            else:
                count += 1
        return count

    def give_up(self, count: int) -> int:
        """Takes back an outer packet: with its contents cut off, a mirror looks like a flood."""
        if count == 1 or self.out[count - 2].frame != self.out[count - 1].frame:
            self.outcomes[CUT_SHORT] += 1  # no tunnel around it is left to stand for the frame
        self.headless += 1
        return count - 1

    def snapped(self, stop: int) -> bool:
        """Whether a short snap length cut the packet that ends at `stop`."""
        return self.short_snap and self.end < stop

    def span(self, at: int, size: int) -> Any:
        """One check for a whole header, whose fields are then read at fixed places in it."""
        if at + size > len(self.data):
            raise IndexError("a header past the end of its batch")
        return cython.address(self.data[at])

    def u8(self, at: int) -> Any:
        return self.data[at]

    def u16(self, at: int) -> Any:
        return big16(self.span(at, 2))

    def u32(self, at: int) -> Any:
        return big32(self.span(at, 4))

    def u64(self, at: int) -> Any:
        return cython.cast(cython.ulonglong, self.u32(at)) << 32 | self.u32(at + 4)

    def mac(self, at: int) -> Any:
        start = self.span(at, 6)
        return big16(start) << 32 | big32(start + 2)

    def ethernet(self, at: int) -> Any:
        if at + 14 > self.end:
            return CUT_SHORT
        fixed = self.span(at, 14)
        self.packet.dst_mac = big16(fixed) << 32 | big32(fixed + 2)
        self.packet.src_mac = big16(fixed + 6) << 32 | big32(fixed + 8)
        return self.ether(big16(fixed + 12), at + 14)

    def link(self, link_type: int, at: int) -> Any:
        room = self.end - at
        if link_type == 192 and room >= 8:  # PPI: a little-endian header, then another link
            link_type = self.u8(at + 4) | self.u8(at + 5) << 8
            at += self.u8(at + 2) | self.u8(at + 3) << 8
            room = self.end - at
        if link_type == 1:
            return self.ethernet(at)
        if link_type == 113:  # Linux cooked
            if room < 16:
                return CUT_SHORT
            self.packet.src_mac = self.mac(at + 6) if self.u16(at + 4) == 6 else 0
            return self.ether(self.u16(at + 14), at + 16)
        if link_type == 276:  # Linux cooked, version 2
            if room < 20:
                return CUT_SHORT
            self.packet.src_mac = self.mac(at + 12) if self.u8(at + 11) == 6 else 0
            return self.ether(self.u16(at), at + 20)
        if link_type in (12, 14, 101, 228, 229):
            return self.ip(at)
        if link_type in (0, 108):  # BSD loopback; each system has its own number for IPv6
            return self.ip(at + 4)
        if link_type in (9, 50):
            return self.ppp(at + 2 if room >= 2 and self.u16(at) == 0xFF03 else at)
        if link_type == 51:
            return self.ppp(at + 6)
        if link_type == 239:  # NFLOG: little-endian attributes, of which number 9 is the packet
            at += 4
            while at + 4 <= self.end and self.u8(at + 2) != 9:
                at += max(4, (self.u8(at) | self.u8(at + 1) << 8) + 3 & ~3)
            return self.ip(at + 4)
        return FOREIGN_LINK

    def ether(self, ether_type: int, at: int) -> Any:
        while ether_type in (0x8100, 0x88A8, 0x9100):
            if at + 4 > self.end:
                return CUT_SHORT
            ether_type = self.u16(at + 2)
            at += 4
        if ether_type <= 1500 and at + 8 <= self.end and self.u32(at) == SNAP:
            ether_type = self.u16(at + 6)
            at += 8
        if ether_type in (0x0800, 0x86DD):
            return self.ip(at)
        if ether_type == 0x0806:
            return self.arp(at)
        if ether_type == 0x8864:  # PPPoE session
            return self.ppp(at + 6)
        if ether_type in (0x8847, 0x8848):  # MPLS: labels, down to the one marked as the last
            while at + 4 <= self.end and not self.u8(at + 2) & 1:
                at += 4
            return self.ip(at + 4)
        return NOT_IP

    def ppp(self, at: int) -> Any:
        if at + 2 > self.end:
            return CUT_SHORT
        if not self.u8(at):  # the leading zero of the protocol may be left out
            at += 1
        return self.ip(at + 1) if self.u8(at) in (0x21, 0x57) else NOT_IP

    def ip(self, at: int) -> Any:
        if at >= self.end:
            return CUT_SHORT
        version = self.u8(at) >> 4
        return self.ipv4(at) if version == 4 else self.ipv6(at) if version == 6 else NOT_IP

    def arp(self, at: int) -> Any:
        if at + 28 > self.end:
            return CUT_SHORT
        if self.u32(at + 2) != 0x08000604:
            return NOT_IP
        packet = self.packet
        self.arps += 1
        packet.kind = ARP
        packet.icmp_type = self.u8(at + 7)
        packet.src_mac = self.mac(at + 8)
        packet.sequence = self.u32(at + 14)
        packet.acknowledged = self.u32(at + 24)
        packet.src_lo = MAPPED | packet.sequence
        packet.dst_lo = MAPPED | packet.acknowledged
        packet.headers_end = at + 28 - self.start
        return DECODED

    def ipv4(self, at: int) -> Any:
        if at + 20 > self.end:
            return CUT_SHORT
        fixed = self.span(at, 20)
        header = (fixed[0] & 15) * 4
        total = big16(fixed + 2)
        # Segmentation offload leaves the length at 0. Otherwise it tells payload from padding.
        stop = min(at + total, self.wire_end) if total else self.wire_end
        if header < 20 or at + header > stop:
            return MALFORMED
        packet = self.packet
        packet.src_lo = MAPPED | big32(fixed + 12)
        packet.dst_lo = MAPPED | big32(fixed + 16)
        packet.ident = big16(fixed + 4)
        packet.hops = fixed[8]
        packet.protocol = fixed[9]
        position = big16(fixed + 6) & 0x3FFF
        at += header
        if position:
            return self.fragment(packet.ident, position & 0x1FFF, at, stop)
        # CICFlowMeter reads IPv4 in IPv4 as the inner transport between the outer addresses.
        if (
            packet.protocol == 4
            and at + 20 <= min(stop, self.end)
            and not self.u16(at + 6) & 0x1FFF
        ):
            packet.protocol = self.u8(at + 9)
            at = min(at + max(20, (self.u8(at) & 15) * 4), stop)
        return self.transport(packet.protocol, at, stop)

    def ipv6(self, at: int) -> Any:
        if at + 40 > self.end:
            return CUT_SHORT
        packet = self.packet
        packet.src_hi = self.u64(at + 8)
        packet.src_lo = self.u64(at + 16)
        packet.dst_hi = self.u64(at + 24)
        packet.dst_lo = self.u64(at + 32)
        packet.ident = self.u16(at + 2)
        packet.hops = self.u8(at + 7)
        size = self.u16(at + 4)
        following = self.u8(at + 6)
        at += 40
        stop = min(at + size, self.wire_end) if size or following == 59 else self.wire_end
        ident = -1
        offset = 0
        while not offset and following in (0, 43, 44, 51, 60, 135):
            if at + 8 > self.end:
                return CUT_SHORT
            if following == 44:
                size = 8
                if self.u16(at + 2) & 0xFFF9:  # otherwise an atomic fragment, which is whole
                    ident = self.u32(at + 4)
                    offset = self.u16(at + 2) >> 3
            else:
                size = (self.u8(at + 1) + 2) * 4 if following == 51 else (self.u8(at + 1) + 1) * 8
            following = self.u8(at)
            at += size
            if at > stop:
                return MALFORMED
        packet.protocol = following
        if ident >= 0:
            return self.fragment(ident, offset, at, stop)
        return self.transport(following, at, stop)

    def fragment(self, ident: int, offset: int, at: int, stop: int) -> Any:
        """No payload is reassembled: a later fragment joins the flow of its first."""
        packet = self.packet
        tag = mix(mix(self.seed, packet.src_hi), packet.src_lo)
        tag = mix(mix(mix(tag, packet.dst_hi), packet.dst_lo), ident)
        slot = tag % len(self.fragments)
        split = offset == 1 or (not offset and stop - at < 20)
        if split and self.detecting and packet.protocol == TCP and at + 8 <= min(stop, self.end):
            return self.split_header(tag, offset, at, stop)
        if not offset:
            outcome = self.transport(packet.protocol, at, stop)
            if outcome == DECODED and packet.kind == WHOLE:
                self.remember(tag, 0)
                self.unfinished = cython.address(self.fragments[slot, 0, 1])
            return outcome
        packet.payload = stop - at
        packet.headers_end = min(at, self.end) - self.start
        packet.checksum = offset ^ ident << 8
        packet.kind = STRAY
        for way in range(WAYS):
            if self.fragments[slot, way, 0] == tag:
                # No more fragments pass unseen than the contents need, lest a flood hide here.
                owed = self.fragments[slot, way, 1] >> 40
                if owed:
                    owed = min(owed, max(packet.payload, 512))
                    self.fragments[slot, way, 1] -= cython.cast(cython.ulonglong, owed) << 40
                    packet.kind = FRAGMENT
                    return CARRIED
                packet.kind = FRAGMENT
                packet.protocol = self.fragments[slot, way, 1] >> 32
                packet.src_port = self.fragments[slot, way, 1] >> 16
                packet.dst_port = self.fragments[slot, way, 1]
                break
        return DECODED

    def remember(self, tag: int, owed: int) -> int:
        """Keeps the packet's ports for its later fragments, of which `owed` bytes pass unseen."""
        packet = self.packet
        slot = tag % len(self.fragments)
        for way in range(WAYS - 1, 0, -1):
            self.fragments[slot, way, 0] = self.fragments[slot, way - 1, 0]
            self.fragments[slot, way, 1] = self.fragments[slot, way - 1, 1]
        self.fragments[slot, 0, 0] = tag
        self.fragments[slot, 0, 1] = (
            owed << 40
            | cython.cast(cython.ulonglong, packet.protocol) << 32
            | cython.cast(cython.ulonglong, packet.src_port) << 16
            | packet.dst_port
        )
        return 0

    def split_header(self, tag: int, offset: int, at: int, stop: int) -> Any:
        """Joins a TCP header that was cut into tiny fragments (RFC 1858), as by `nmap -f`.

        Its first 8 bytes hold the ports, and the next 8 the flags. Whichever comes second gives
        the packet, so that the reply finds its flow.
        """
        packet = self.packet
        packet.headers_end = min(stop, self.end) - self.start
        first = second = self.u64(at)
        end = 8 * offset + stop - at
        half = cython.address(self.halves[tag % len(self.halves), 0])
        if not offset and at + 16 <= min(stop, self.end):
            second = self.u64(at + 8)
        elif half[0] == tag + 1 - offset:
            half[0] = 0
            self.waiting = max(self.waiting - 1, 0)
            if offset:
                first = half[1]
            else:
                second = half[1]
                end = half[2]
        else:
            half[0] = tag + offset
            half[1] = first
            half[2] = end
            if self.waiting < MAX_HALVES:
                self.waiting += 1
                return CARRIED
            packet.kind = STRAY  # a flood of halves must not pass unseen
            packet.payload = stop - at
            return DECODED
        header = (second >> 28 & 15) * 4
        if header < 20:
            return MALFORMED
        packet.src_port = first >> 48
        packet.dst_port = first >> 32
        packet.sequence = first
        packet.acknowledged = second >> 32
        packet.flags = second >> 16
        packet.window = second
        packet.header = header
        packet.payload = max(end - header, 0)
        self.remember(tag, (max(header - end, 0) + 7) // 8 * 512)  # the rest of the header
        return DECODED

    def transport(self, protocol: int, at: int, stop: int) -> Any:
        packet = self.packet
        seen = min(stop, self.end) - at
        header = 0
        if protocol == TCP:
            header = 20
        elif protocol == SCTP:
            header = 12
        elif protocol in (UDP, ICMP, ICMPV6):
            header = 8
        if seen < header and self.snapped(stop) and stop - at >= header:
            # Ports, or an ICMP type, are enough. Without its flags, TCP could be anything.
            if seen < (14 if protocol == TCP else 4):
                return CUT_SHORT
            seen = header
        if seen < header:
            packet.kind = STRAY
            header = 0
        elif protocol == TCP:
            return self.tcp(at, stop)
        elif protocol in (UDP, SCTP):
            packet.src_port = self.u16(at)
            packet.dst_port = self.u16(at + 2)
        elif header:
            packet.icmp_type = self.u8(at)
            packet.icmp_code = self.u8(at + 1)
            if is_echo_request(packet) or is_echo_reply(packet):
                size = min(stop, self.end) - at
                packet.acknowledged = echo_summary(span(self.span(at, size), size))
        packet.header = header
        packet.payload = stop - at - header
        if seen >= header + 4:
            packet.sequence = self.u32(at + header)
        if at + 8 <= self.end:  # UDP's checksum, and the sequence numbers of ICMP and ESP
            packet.checksum = self.u16(at + 6)
        if seen >= 36:  # offload leaves the checksum unfinished; this is past any connection ID
            packet.checksum ^= self.u16(at + 34)
        outcome = DECODED
        if protocol in (ICMP, ICMPV6) and packet.icmp_type == (3 if protocol == ICMP else 1):
            outcome = self.quote(at + 8, stop)
        packet.headers_end = min(at + header, self.end) - self.start
        return outcome

    def tcp(self, at: int, stop: int) -> Any:
        packet = self.packet
        fixed = self.span(at, 14)
        header = (fixed[12] >> 4) * 4
        if header < 20:
            return MALFORMED
        packet.src_port = big16(fixed)
        packet.dst_port = big16(fixed + 2)
        packet.sequence = big32(fixed + 4)
        packet.acknowledged = big32(fixed + 8)
        packet.flags = fixed[13]
        if at + 20 <= self.end:
            fixed = self.span(at, 20)
            packet.window = big16(fixed + 14)
            packet.checksum = big16(fixed + 16)
        packet.header = header
        packet.payload = max(stop - at - header, 0)
        packet.headers_end = min(at + header, self.end) - self.start
        # Every common stack puts the segment size first among its options.
        if packet.flags & SYN and header > 20 and at + 24 <= self.end and self.u8(at + 20) == 2:
            packet.segment_size = self.u16(at + 22)
        at += header
        seen = min(stop, self.end) - at
        # Whether there is a payload cannot be predicted, so a byte is read either way.
        lead = self.u8(min(at, self.end - 1)) * (seen > 0)
        packet.lead = lead
        if HINTED[lead]:
            packet.hint = payload_hint(span(self.span(at, seen), seen), packet.payload)
        if self.snapped(stop) and packet.payload and at + HINT_BYTES > self.end:
            packet.cut = True
            self.unread += 1
        return DECODED

    def quote(self, at: int, stop: int) -> Any:
        """Reads the TCP or UDP packet inside a "destination unreachable"."""
        end = min(stop, self.end)
        # If it cannot join the flow that it refuses, it would pass for a probe of its own.
        unread = CUT_SHORT if self.snapped(stop) else DECODED
        if at + 28 > end:
            return unread
        if self.u8(at) >> 4 == 6:
            protocol = self.u8(at + 6)
            at += 40
        else:
            protocol = self.u8(at + 9) if not self.u16(at + 6) & 0x1FFF else 0
            at += max(20, (self.u8(at) & 15) * 4)
        if protocol == UDP and at + 8 <= end:
            self.transport(UDP, at, stop)
            self.packet.quoted_protocol = UDP
        elif protocol == TCP and at + 20 <= end and self.tcp(at, stop) == DECODED:
            self.packet.quoted_protocol = TCP
        elif protocol in (TCP, UDP):
            return unread
        return DECODED
