"""Adds a packet to a flow's running sums, from which every dialect is read. Compiled."""

from __future__ import annotations

import cython
from cython.cimports.edgeward.records import (
    ACK,
    CWR,
    ECE,
    FIN,
    FRAGMENT,
    PSH,
    RST,
    SECOND,
    SYN,
    URG,
    Packet,
    Side,
    Spread,
    Stats,
)


def observe(spread: Spread, before: float, value: float) -> None:
    """Youngs and Cramer's update: a plain sum of squares loses the spread of regular gaps."""
    if before == 0:
        spread.least = spread.most = value
    else:
        distance = before * value - spread.total
        spread.squares += distance * distance / (before * (before + 1))
        spread.least = min(spread.least, value)
        spread.most = max(spread.most, value)
    spread.total += value


def extend_bulk(side: Side, other: Side, time_us: int, payload: int) -> None:
    """A bulk is four or more payload packets one way, with no pause and no payload back."""
    if (
        not side.run_packets
        or time_us - side.run_last_us > SECOND
        or (other.run_packets and other.run_last_us > side.run_start_us)
    ):
        side.run_start_us = time_us
        side.run_packets = 0
        side.run_bytes = 0
    side.run_packets += 1
    side.run_bytes += payload
    if side.run_packets == 4:
        side.bulks += 1
        side.bulk_packets += 4
        side.bulk_bytes += side.run_bytes
        side.bulk_us += time_us - side.run_start_us
    elif side.run_packets > 4:
        side.bulk_packets += 1
        side.bulk_bytes += payload
        side.bulk_us += time_us - side.run_last_us
    side.run_last_us = time_us


def add_packet(stats: Stats, packet: Packet, direction: int, note_pause: bool) -> None:
    side = cython.address(stats.side[direction])
    other = cython.address(stats.side[1 - direction])
    now = packet.time_us
    if side.packets or other.packets:
        gap = now - stats.last_us
        observe(cython.address(stats.gap), side.packets + other.packets - 1, gap)
        stats.subflows += gap > SECOND
        if gap > 5 * SECOND and note_pause:
            if stats.last_us > stats.active_start_us:
                active = stats.last_us - stats.active_start_us
                observe(cython.address(stats.active), stats.actives, active)
                stats.actives += 1
            observe(cython.address(stats.idle), stats.idles, gap)
            stats.idles += 1
            stats.active_start_us = now
    else:
        stats.start_us = stats.active_start_us = now
        stats.first_side = direction
        stats.first_flags = packet.flags
        stats.first_payload = packet.payload
        stats.icmp_type = packet.icmp_type
        stats.icmp_code = packet.icmp_code
    stats.last_us = now

    if side.packets:
        observe(cython.address(side.gap), side.packets - 1, now - side.last_us)
    observe(cython.address(side.length), side.packets, packet.payload)
    if packet.kind != FRAGMENT:
        if not side.packets or packet.header < side.least_header:
            side.least_header = packet.header
        if not side.packets or (direction and not side.first_window):
            side.first_window = packet.window
        side.last_window = packet.window
    side.packets += 1
    side.last_us = now
    side.header_bytes += packet.header
    if packet.payload:
        side.data_packets += 1
        extend_bulk(side, other, now, packet.payload)

    flags = packet.flags
    stats.ack += flags & ACK != 0
    side.psh += flags & PSH != 0
    if flags & ~(ACK | PSH):
        side.fin += flags & FIN != 0
        side.rst += flags & RST != 0
        side.urg += flags & URG != 0
        stats.syn += flags & SYN != 0
        stats.ece += flags & ECE != 0
        stats.cwr += flags & CWR != 0
        if packet.segment_size:
            side.segment_size = packet.segment_size
