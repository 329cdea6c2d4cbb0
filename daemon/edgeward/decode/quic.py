"""The parser of the server name in QUIC's Initial packets (RFC 9000, RFC 9369). Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
from cython.cimports.edgeward.decode.name_writer import (
    DONE,
    INVALID,
    MALFORMED,
    MORE,
    OVER_BUDGET,
    OVER_LIMIT,
    QUIC,
    UNDECRYPTABLE,
    NameWriter,
)
from cython.cimports.edgeward.decode.quic import (
    CONNECTIONS,
    LEAST_DATAGRAM,
    MAX_ID,
    Connection,
    starts_initial,
)
from cython.cimports.edgeward.decode.quic_budget import QuicBudget
from cython.cimports.edgeward.decode.spans import Span, holds, part, rest, span, u8, u32, u64
from cython.cimports.edgeward.decode.streams import STREAM_US, Streams, insert
from cython.cimports.edgeward.decode.tls import read_hello
from cython.cimports.edgeward.net.records import Packet, mix
from cython.cimports.libc.string import memcpy

from edgeward.decode.quic_keys import initial_cipher, libcrypto


class QuicReader:
    def __init__(self, out: NameWriter) -> None:
        self.connections: Any
        self.out = out
        self.streams = Streams(out)
        self.budget = QuicBudget()
        libcrypto()  # if it is missing, the start must fail, and not some later packet
        self.cipher: Any = None  # until the first Initial
        self.seed = int.from_bytes(os.urandom(8))

    def find(self, key: int, now_us: int) -> Connection:
        connection = cython.address(self.connections[(key >> 32) % CONNECTIONS])
        recent = -STREAM_US < now_us - connection.time_us < STREAM_US
        return connection if connection.key == key and recent else cython.NULL

    def digest(self, identifier: Span) -> Any:
        digest = mix(self.seed, identifier.size)
        for i in range(identifier.size):
            digest = mix(digest, u8(identifier, i))
        return digest

    def read(self, packet: Packet, datagram: Span, key: int, reverse: int) -> Any:
        """`key` stands for the packet's addresses and ports, and `reverse` for their opposite."""
        answered = self.find(reverse, packet.time_us)
        if answered != cython.NULL and not self.find(key, packet.time_us):
            at = 6 + u8(datagram, 5)
            answered.server_id = self.digest(part(datagram, at + 1, u8(datagram, at)))
            self.budget.know(packet.dst_hi, packet.dst_lo, packet.time_us)
            return DONE
        if packet.payload < LEAST_DATAGRAM or packet.src_port == 443 != packet.dst_port:
            return DONE
        while starts_initial(u32(datagram, 0)) and u32(datagram, 1):  # 0 lists versions
            at = 6 + u8(datagram, 5)
            if u8(datagram, 5) > MAX_ID or u8(datagram, at) > MAX_ID:
                return INVALID
            at += 1 + u8(datagram, at)
            token = varint(datagram, cython.address(at))
            at += token
            size = varint(datagram, cython.address(at))
            if not holds(datagram, at, size):
                return MORE
            if size < 20:  # too short for the sample that hides the packet number
                return INVALID
            self.read_initial(packet, part(datagram, 0, at + size), at, key)
            at += size
            # Offload joins datagrams, and some clients pad theirs outside the packet.
            while at < datagram.size and not u8(datagram, at):
                at += 1
            datagram = rest(datagram, at)
        return DONE

    def read_initial(self, packet: Packet, initial: Span, number_at: int, key: int) -> int:
        """Keys come from the first identifier that the client sent to, until a Retry."""
        identifier = part(initial, 6, u8(initial, 5))
        connection = self.find(key, packet.time_us)
        frames, same = span(cython.NULL, -1), False
        if connection:
            first = span(connection.id, connection.id_size)
            digest = self.digest(identifier)
            same = digest == self.digest(first)
            if connection.named and (same or digest == connection.server_id):
                return 0
        if not self.budget.allows(packet.src_hi, packet.src_lo, packet.time_us):
            self.out.drops[OVER_BUDGET] += 1
            return 0
        if connection:
            frames = self.decrypt(initial, number_at, first)
        if frames.size < 0 and not same:
            frames = self.decrypt(initial, number_at, identifier)
            if frames.size >= 0:
                connection = cython.address(self.connections[(key >> 32) % CONNECTIONS])
                connection.key, connection.time_us = key, packet.time_us
                connection.server_id, connection.named = 0, False
                connection.id_size = min(identifier.size, MAX_ID)
                memcpy(connection.id, identifier.start, connection.id_size)
        if frames.size < 0:
            self.out.drops[UNDECRYPTABLE] += 1
        elif not connection.named:
            self.read_frames(connection, frames)
        return 0

    def decrypt(self, initial: Span, number_at: int, identifier: Span) -> Span:
        if self.cipher is None:
            self.cipher = initial_cipher()
        return self.cipher.decrypt(initial, number_at, identifier)

    def read_frames(self, connection: Connection, frames: Span) -> None:
        key = mix(connection.key, self.digest(span(connection.id, connection.id_size))) | 1
        now_us = self.out.shared.time_us
        stream = self.streams.find(key, now_us)
        at, reason = 0, -1
        cursor = cython.address(at)
        while at < frames.size and reason < 0:
            while holds(frames, at, 9) and not u64(frames, at):  # most of an Initial is PADDING
                at += 8
            kind = varint(frames, cursor)
            if kind in (2, 3):  # ACK: largest, delay, the ranges, and with 3 the ECN counts
                varint(frames, cursor)
                varint(frames, cursor)
                numbers = 1 + 2 * min(varint(frames, cursor), frames.size) + 3 * (kind - 2)
                while numbers and at < frames.size:
                    varint(frames, cursor)
                    numbers -= 1
            elif kind == 6:  # CRYPTO
                offset = varint(frames, cursor)
                size = varint(frames, cursor)
                if not stream:
                    stream = self.streams.open(key, now_us, 0, QUIC)
                if not holds(frames, at, size):
                    reason = MALFORMED
                elif not insert(stream, offset, part(frames, at, size)):
                    reason = OVER_LIMIT
                at += size
            elif kind > 1:  # neither PADDING nor PING, so the connection is being closed
                break
        if not stream:
            return
        outcome = read_hello(self.out, span(stream.bytes, stream.filled))
        if outcome == DONE:
            connection.named = True
            self.streams.close(stream)
        elif outcome == INVALID or reason >= 0:
            self.streams.abandon(stream, max(reason, MALFORMED))


def varint(data: Span, at: Any) -> Any:
    """Reads a number of one to eight bytes, and moves `at` past it."""
    size = 1 << (u8(data, at[0]) >> 6)
    value = u8(data, at[0]) & 63
    for i in range(1, size):
        value = value << 8 | u8(data, at[0] + i)
    at[0] += size
    return min(value, 1 << 30)  # more than any packet holds, and safe to add up
