cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from edgeward.net.key_table cimport KeyTable
from edgeward.net.records cimport FlowEnd

cdef enum:
    DEVICES = 1024
    CLOSED_HOURS = 64
    WORDS = 32  # of bits, one of which each remote address sets
    LOCAL_WORDS = 8


cdef struct Hour:
    uint64_t seen[<int>WORDS]
    uint64_t seen_local[<int>LOCAL_WORDS]
    uint64_t minutes, sent, received, src_hi, src_lo, dst_hi, dst_lo
    int64_t first_us, last_us
    uint32_t device, hours, connections, unanswered, local_connections, lookups
    uint16_t src_port, dst_port, interface
    uint8_t protocol


cdef bint mark(uint64_t* words, Py_ssize_t count, uint64_t hi, uint64_t lo) noexcept


@cython.final
cdef class Hours:
    cdef KeyTable keys
    cdef Hour[::1] hours, closed
    cdef readonly object closed_array
    cdef readonly Py_ssize_t closed_count

    @cython.locals(i=Py_ssize_t, flow=FlowEnd, device=uint32_t, other=uint32_t, local=bint)
    cpdef Py_ssize_t add(self, flows, names, Py_ssize_t start) except -1
    @cython.locals(hours=uint32_t)
    cdef Hour* hour_of(self, uint32_t device, int64_t time_us) except NULL
    @cython.locals(news=bint, one=uint64_t)
    cdef void count(self, Hour* hour, FlowEnd* flow, bint local) noexcept
