"""A fixed table of short byte streams, each put together from pieces in any order. Compiled."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.edgeward.decode.name_writer import INCOMPLETE, NameWriter
from cython.cimports.edgeward.decode.spans import Span, part, rest
from cython.cimports.edgeward.decode.streams import (
    MAX_EARLY,
    MAX_PIECES,
    STREAM_BYTES,
    STREAM_SETS,
    STREAM_US,
    STREAMS,
    WAYS,
    Stream,
)
from cython.cimports.libc.string import memcpy, memmove

from edgeward.base.memory import table_memory


class Streams:
    """Keys are keyed hashes, never 0. A new stream displaces the oldest of its set."""

    def __init__(self, out: NameWriter) -> None:
        self.keys: Any
        self.streams: Any
        self.out = out
        self.crowds: Any  # the streams in each set
        self.memory = table_memory(STREAMS * STREAM_BYTES)
        memory = cython.declare(cython.uchar[::1], self.memory)
        for slot in range(STREAMS):
            self.streams[slot].slot = slot
            self.streams[slot].bytes = cython.address(memory[slot * STREAM_BYTES])

    def find(self, key: int, now_us: int) -> Stream:
        first = (key >> 32) % STREAM_SETS * WAYS
        for slot in range(first, first + WAYS):
            if self.keys[slot] == key:
                if -STREAM_US < now_us - self.streams[slot].time_us < STREAM_US:
                    return cython.address(self.streams[slot])
                self.abandon(cython.address(self.streams[slot]), INCOMPLETE)
        return cython.NULL

    def open(self, key: int, now_us: int, base: int, via: int) -> Stream:
        first = (key >> 32) % STREAM_SETS * WAYS
        stream = cython.address(self.streams[first])
        for slot in range(first, first + WAYS):
            if not self.keys[slot]:
                stream = cython.address(self.streams[slot])
                break
            if self.streams[slot].time_us < stream.time_us:
                stream = cython.address(self.streams[slot])
        else:
            self.abandon(stream, INCOMPLETE)
        self.keys[stream.slot] = key
        self.crowds[stream.slot // WAYS] += 1
        stream.time_us, stream.base, stream.via = now_us, base, via
        stream.filled = stream.early = stream.pieces = 0
        stream.resumed = False
        return stream

    def close(self, stream: Stream) -> None:
        self.keys[stream.slot] = 0
        self.crowds[stream.slot // WAYS] -= 1

    def abandon(self, stream: Stream, reason: int) -> None:
        self.out.drops[reason] += 1
        self.close(stream)


def insert(stream: Stream, at: int, piece: Span) -> bool:
    """Bytes that are in order already stay as they are. False if the stream is past its limits."""
    if at < stream.filled:
        piece, at = rest(piece, stream.filled - at), stream.filled
    if not piece.size:
        return True
    stream.pieces += 1
    if at >= STREAM_BYTES or stream.pieces > MAX_PIECES or stream.early == MAX_EARLY:
        return False
    piece = part(piece, 0, STREAM_BYTES - at)
    memcpy(stream.bytes + at, piece.start, piece.size)
    end = at + piece.size
    stream.starts[stream.early], stream.ends[stream.early] = at, end
    stream.early += 1
    join_early(stream)
    return True


def join_early(stream: Stream) -> None:
    i = 0
    while i < stream.early:
        if stream.starts[i] <= stream.filled:
            stream.filled = max(stream.filled, stream.ends[i])
            stream.early -= 1
            stream.starts[i], stream.ends[i] = (
                stream.starts[stream.early],
                stream.ends[stream.early],
            )
            i = 0
        else:
            i += 1


def consume(stream: Stream, size: int) -> None:
    """Drops the first bytes, which may be more than have come."""
    end = stream.filled
    for i in range(stream.early):
        end = max(end, stream.ends[i])
        stream.starts[i] -= size
        stream.ends[i] -= size
    if size < end:
        memmove(stream.bytes, stream.bytes + size, end - size)
    stream.base += size
    stream.filled = max(stream.filled - size, 0)
    stream.pieces = 0
    stream.resumed = True
    join_early(stream)
