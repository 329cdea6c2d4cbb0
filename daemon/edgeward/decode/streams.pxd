cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from edgeward.decode.name_writer cimport NameWriter
from edgeward.decode.spans cimport Span

cdef enum:
    STREAMS = 256
    WAYS = 8
    STREAM_SETS = STREAMS // WAYS
    STREAM_BYTES = 16384
    MAX_EARLY = 64  # pieces that wait behind a gap
    MAX_PIECES = 512  # each piece has the stream parsed anew
    STREAM_US = 30000000

cdef struct Stream:
    uint8_t* bytes
    int64_t time_us, slot, filled, early, pieces
    uint32_t base  # the sequence number of the first byte
    int32_t starts[<int>MAX_EARLY]
    int32_t ends[<int>MAX_EARLY]
    int via
    bint resumed  # some of it has been consumed


@cython.final
cdef class Streams:
    cdef uint64_t keys[<int>STREAMS]
    cdef Stream streams[<int>STREAMS]
    cdef uint8_t crowds[<int>STREAM_SETS]
    cdef NameWriter out
    cdef object memory

    @cython.locals(first=int64_t)
    cdef Stream* find(self, uint64_t key, int64_t now_us) noexcept
    @cython.locals(first=int64_t)
    cdef Stream* open(self, uint64_t key, int64_t now_us, uint32_t base, int via) noexcept
    cdef void close(self, Stream* stream) noexcept
    cdef void abandon(self, Stream* stream, int reason) noexcept


@cython.locals(end=int64_t)
cdef bint insert(Stream* stream, int64_t at, Span piece) noexcept
@cython.locals(i=int64_t)
cdef void join_early(Stream* stream) noexcept
cdef void consume(Stream* stream, int64_t size) noexcept
