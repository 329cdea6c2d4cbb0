cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from edgeward.decode.name_writer cimport NameWriter
from edgeward.decode.quic cimport QuicReader
from edgeward.decode.spans cimport Span
from edgeward.decode.streams cimport Stream, Streams
from edgeward.net.records cimport Frame, Packet

cdef enum:
    OPENINGS = 4096
    UNKNOWN = -1  # as a `via`: no protocol with names
    UNDECIDED = -2  # too few bytes to tell

cdef struct Opening:  # a SYN after which no data has come yet
    uint32_t tag, sequence


@cython.final
cdef class NameReader:
    cdef Span data, frames  # of the batch in hand
    cdef Opening openings[<int>OPENINGS]
    cdef NameWriter out
    cdef Streams streams
    cdef QuicReader quic
    cdef uint64_t seed
    cdef int64_t index, remaining

    @cython.locals(i=Py_ssize_t, count=Py_ssize_t)
    cdef int run(self, Span rows) except -1
    cdef inline Span frame_of(self, const Packet* packet) except *
    cdef inline Span payload_of(self, const Packet* packet) except *
    cdef inline uint64_t key(self, const Packet* packet, bint reverse) noexcept
    cdef inline void start(self, const Packet* packet, int via) noexcept
    @cython.locals(cut=bint)
    cdef void finish(self, const Packet* packet, Span payload, int64_t outcome) noexcept
    cdef int neighbour_discovery(self, const Packet* packet) except -1
    @cython.locals(outcome=int64_t)
    cdef int udp(self, const Packet* packet, int via) except -1
    @cython.locals(sequence=uint32_t, ahead=uint32_t, stream="Stream*", first=bint, dns=bint)
    cdef int tcp(self, const Packet* packet, uint64_t key) except -1
    @cython.locals(opens=int, dns=int, capital=int, begins=int, followed=int)
    cdef inline int concerns(self, const Packet* packet, uint64_t key) noexcept
    @cython.locals(at=int32_t, whole=bint, cut=bint)
    cdef int segment(self, const Packet* packet, uint64_t key, uint32_t sequence, Stream* stream, bint first) except -1
    @cython.locals(outcome=int64_t, cut=bint)
    cdef void extend(self, const Packet* packet, Span payload, Stream* stream, int64_t at) noexcept
    @cython.locals(room=int64_t)
    cdef int64_t parse(self, const Packet* packet, int via, Span stream, bint resumed, bint cut) noexcept


cdef int udp_protocol(const Packet* packet) noexcept
cdef int port_protocol(int port) noexcept
cdef int tcp_protocol(const Packet* packet, Span start, bint first) noexcept
