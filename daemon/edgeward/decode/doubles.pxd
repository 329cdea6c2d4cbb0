cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t

from edgeward.net.records cimport Packet

cdef enum:
    SLOT_BITS = 10
    WINDOW_US = 10000  # TCP's retransmission timers are longer
    MAX_COPIES = 2
    # The evidence that a link doubles packets: what a copy adds, and how much is enough.
    WEAK = 2
    STRONG = 64
    ENOUGH = 16
    PLENTY = 256

cdef struct Sighting:
    uint64_t tag, source, destination, src_mac
    int64_t time_us, place  # its number among the packets that stayed
    uint16_t checksum, interface
    uint8_t hops, copies, src_local, dst_local


@cython.final
cdef class Doubles:
    cdef Sighting recent[1 << 10]
    cdef uint64_t seed
    cdef int64_t passed, evidence
    cdef readonly int64_t dropped

    @cython.locals(i=Py_ssize_t, kept=Py_ssize_t, tag=uint64_t)
    cpdef Py_ssize_t drop(self, Packet[::1] packets) except -1
    cdef inline uint64_t fingerprint(self, Packet* packet) noexcept
    @cython.locals(same_source=bint, same_destination=bint, routed=bint, switched=bint)
    cdef bint is_copy(self, Sighting* seen, Packet* packet) noexcept
    @cython.locals(telling=bint)
    cdef bint is_surplus(self, Sighting* seen, Packet* packet) noexcept


cdef inline uint64_t source_of(Packet* packet) noexcept:
    return packet.src_hi ^ packet.src_lo ^ <uint64_t>packet.src_port << 48

cdef inline uint64_t destination_of(Packet* packet) noexcept:
    return packet.dst_hi ^ packet.dst_lo ^ <uint64_t>packet.dst_port << 48
