cimport cython
from libc.stdint cimport int64_t, uint64_t

from edgeward.net.records cimport Packet

cdef enum:
    LATEST = 32
    WINDOW_US = 500000  # the longest wait in an outgoing queue
    SHADOW_US = 2000000  # short, as a connection that is blocked or rerouted has no more copies

cdef enum:  # what is kept of a recent packet
    MARK
    TIME
    INTERFACE
    PLACE  # its number among the packets that stayed, or -1
    SOURCE
    DESTINATION
    FIELDS


@cython.final
cdef class Deduplicator:
    cdef int64_t[:, ::1] recent, shadows
    cdef Packet[::1] latest
    cdef uint64_t seed
    cdef int64_t passed
    cdef int only_interface
    cdef readonly int64_t dropped

    @cython.locals(i=Py_ssize_t, kept=Py_ssize_t, number=int64_t)
    cpdef Py_ssize_t drop(self, Packet[::1] packets) except -1
    @cython.locals(i=Py_ssize_t)
    cdef Py_ssize_t pass_all(self, Packet[::1] packets) except -1
    @cython.locals(i=Py_ssize_t)
    cdef bint one_interface(self, Packet[::1] packets) except -1
    @cython.locals(source=int64_t, destination=int64_t, ends=int64_t, stays=bint)
    cdef inline bint stays(self, Packet[::1] packets, Py_ssize_t i, Py_ssize_t kept) except -1
    @cython.locals(tag=uint64_t)
    cdef inline int64_t fingerprint(self, Packet* packet) noexcept
    @cython.locals(mark=int64_t)
    cdef inline int suppress_flow(self, int64_t ends, int64_t interface, Packet* packet) except -1
    @cython.locals(mark=int64_t, slot=Py_ssize_t, age_us=int64_t, recent=bint)
    cdef inline bint is_suppressed(self, int64_t ends, Packet* packet) except -1
