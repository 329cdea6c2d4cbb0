cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.decode.name_writer cimport NameWriter
from edgeward.decode.quic_budget cimport QuicBudget
from edgeward.decode.quic_keys cimport InitialCipher
from edgeward.decode.spans cimport Span
from edgeward.decode.streams cimport Stream, Streams
from edgeward.net.records cimport Packet

cdef enum:
    CONNECTIONS = 1024
    MAX_ID = 20
    LEAST_DATAGRAM = 1200  # servers discard an Initial in a smaller one

cdef struct Connection:
    uint64_t key, server_id  # the digest of the identifier that the server chose
    int64_t time_us, id_size
    uint8_t id[<int>MAX_ID]  # the identifier from which the keys come
    bint named


@cython.final
cdef class QuicReader:
    cdef Connection connections[<int>CONNECTIONS]
    cdef NameWriter out
    cdef Streams streams
    cdef QuicBudget budget
    cdef InitialCipher cipher
    cdef uint64_t seed

    @cython.locals(recent=bint)
    cdef Connection* find(self, uint64_t key, int64_t now_us) noexcept
    cdef uint64_t digest(self, Span identifier) noexcept
    @cython.locals(at=int64_t)
    cdef int64_t read(self, const Packet* packet, Span datagram, uint64_t key, uint64_t reverse) except? -9
    @cython.locals(frames=Span, same=bint)
    cdef int read_initial(self, const Packet* packet, Span initial, int64_t number_at, uint64_t key) except -1
    cdef Span decrypt(self, Span initial, int64_t number_at, Span identifier) except *
    @cython.locals(at=int64_t, reason=int)
    cdef void read_frames(self, Connection* connection, Span frames) noexcept


cdef inline bint starts_initial(uint32_t first_bytes) noexcept:
    # The long header's form and type bits, then three bytes of a version: 1, 2, an IETF draft,
    # one of Meta's, or one of those reserved for asking a server which it speaks.
    first_bytes &= 0xB0FFFFFFU
    return (
        first_bytes in (0x80000000U, 0x906B3343U, 0x80FF0000U, 0x80FACEB0U)
        or first_bytes & 0xB00F0F0FU == 0x800A0A0AU
    )

@cython.locals(value=int64_t)
cdef int64_t varint(Span data, int64_t* at) noexcept
