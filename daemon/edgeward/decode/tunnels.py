"""The headers of GRE, ERSPAN, TZSP, VXLAN and Geneve, and which tunnels to believe. Compiled.

Each `read` function starts at `contents.at`. It returns the kind of tunnel, having set `contents`
to what the tunnel carries, or else NO_TUNNEL.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from cython.cimports.edgeward.decode.tunnels import (
    BRIDGED,
    GENEVE_PORT,
    IP_GRE,
    TZSP_PORT,
    Contents,
)
from cython.cimports.edgeward.net.records import (
    ERSPAN,
    GENEVE,
    GRE,
    NO_TUNNEL,
    TZSP,
    VXLAN,
    Packet,
    mix,
)
from cython.cimports.edgeward.net.scope import is_local

from edgeward.base.memory import table_memory


def read_tunnel(data: Any, outer: Packet, end: int, contents: Contents) -> Any:
    at = contents.at
    contents.ether_type = BRIDGED
    if at + 8 > end:
        return NO_TUNNEL
    if outer.protocol == IP_GRE:
        return read_gre(data, end, contents)
    if outer.dst_port == TZSP_PORT:
        return read_tzsp(data, end, contents)
    if outer.dst_port == GENEVE_PORT:  # RFC 8926: version 0, and not a control message
        contents.at += 8 + 4 * (data[at] & 0x3F)
        contents.ether_type = data[at + 2] << 8 | data[at + 3]
        known = contents.ether_type in (BRIDGED, 0x0800, 0x86DD)
        return GENEVE if known and data[at] < 0x40 and data[at + 1] < 0x80 else NO_TUNNEL
    contents.at += 8
    return VXLAN if data[at] & 0x08 else NO_TUNNEL  # RFC 7348: the other flags are ignored


def read_gre(data: Any, end: int, contents: Contents) -> Any:
    flags = data[contents.at]
    if flags & 0x40 or data[contents.at + 1] & 7:  # source routes, or PPTP's version
        return NO_TUNNEL
    ether_type = data[contents.at + 2] << 8 | data[contents.at + 3]
    # A checksum, a key and a sequence number take a word each.
    contents.at += 4 * (1 + (flags >> 7) + (flags >> 5 & 1) + (flags >> 4 & 1))
    if ether_type == 0x88BE:  # type I has neither a sequence number nor a header
        contents.at += 8 if flags & 0x10 else 0
        return ERSPAN
    if ether_type == 0x22EB:  # type III
        if contents.at + 12 > end:
            return NO_TUNNEL
        if data[contents.at + 10] >> 2 & 0x1F == 2:  # the frame type says that it is bare IP
            contents.ether_type = 0x0800
        contents.at += 20 if data[contents.at + 11] & 1 else 12
        return ERSPAN
    contents.ether_type = ether_type
    return GRE if contents.ether_type in (BRIDGED, 0x0800, 0x86DD, 0x8847) else NO_TUNNEL


def read_tzsp(data: Any, end: int, contents: Contents) -> Any:
    at = contents.at
    # Version 1, a packet that was received or is to be sent, and Ethernet.
    if data[at] != 1 or data[at + 1] > 1 or data[at + 2] != 0 or data[at + 3] != 1:
        return NO_TUNNEL
    at += 4
    while at + 1 < end:  # tags: 0 is padding, 1 is the last, and the others have a length
        if data[at] == 1:
            contents.at = at + 1
            return TZSP
        at += 2 + data[at + 1] if data[at] else 1
    return NO_TUNNEL


class Conversations:
    """The hosts that have been seen to both send and receive in each tunnel.

    Anyone can put a tunnel's header on a flood. So an outer packet counts as traffic of its own,
    beside what it carries, unless that is a packet of such a host, or one of a series of empty
    probes. A tunnel that crosses the edge of the home must also run both ways, which a sender
    outside cannot arrange.

    Both tables forget at random when they fill, after which a host must be answered again.
    """

    def __init__(self) -> None:
        self.heard = table_memory(1 << 14, np.uint64)  # who sent to whom
        self.proven = table_memory(1 << 16, np.uint64)  # apart, so that a flood does not flush it
        self.seed = int.from_bytes(os.urandom(8))

    def explain(self, outer: Packet, inner: Packet) -> bool:
        """Whether the inner packet can stand in place of the outer one."""
        source = mix(mix(self.seed, outer.src_hi), outer.src_lo)
        target = mix(mix(self.seed, outer.dst_hi), outer.dst_lo)
        tunnel = source + target + inner.tunnel
        wanted = is_local(outer.src_hi, outer.src_lo) == is_local(outer.dst_hi, outer.dst_lo)
        if outer.src_hi and not is_local(outer.src_hi, outer.src_lo):  # a home's IPv6 is global
            wanted = outer.src_hi >> 32 == outer.dst_hi >> 32
        if not wanted and self.answers(source, target):
            self.prove(tunnel)
        source = mix(mix(tunnel, inner.src_hi), inner.src_lo)
        target = mix(mix(tunnel, inner.dst_hi), inner.dst_lo)
        if self.answers(source, target):
            self.prove(source)
            self.prove(target)
        if not (wanted or self.is_proven(tunnel)):
            return False
        if self.is_proven(source) or self.is_proven(target):
            return True
        # Nobody answers a scan or a SYN flood, but detection finds those in the inner packets.
        probes = not inner.payload
        return probes and self.recurs(source) + self.recurs(~target) > 0

    def recurs(self, tag: int) -> bool:
        before = self.heard[tag % len(self.heard)]
        self.heard[tag % len(self.heard)] = tag
        return bool(before == tag)

    def answers(self, source: int, target: int) -> bool:
        """Notes a packet, and tells whether one went the other way before it."""
        tag = mix(2 * source, target)
        self.heard[tag % len(self.heard)] = tag
        tag = mix(2 * target, source)
        return source != target and self.heard[tag % len(self.heard)] == tag

    def is_proven(self, tag: int) -> bool:
        return bool(self.proven[tag % len(self.proven)] == tag)

    def prove(self, tag: int) -> int:
        self.proven[tag % len(self.proven)] = tag
        return 0
