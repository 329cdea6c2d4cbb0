cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from edgeward.detect.flow_totals cimport CountTable
from edgeward.net.records cimport FlowEnd

cdef enum:
    EXACT = 4096
    REGISTER_BITS = 10
    REGISTERS = 1024

cdef struct Sums:
    int64_t flows, answered, completed, held_open
    int64_t packets, reply_packets, bytes, reply_bytes
    int64_t first_us, last_start_us, last_us

cdef extern from *:
    int leading_zeros "__builtin_clzll" (uint64_t value) noexcept


@cython.final
cdef class Distinct:
    cdef readonly CountTable table
    cdef uint8_t[::1] registers
    cdef readonly bint estimated

    @cython.locals(hashed=uint64_t, at=Py_ssize_t)
    cdef inline int add(self, uint64_t hi, uint64_t lo) except -1


@cython.final
cdef class Census:
    cdef public int protocol
    cdef public CountTable only_sources, only_victims, only_ports
    cdef public int64_t since_us, until_us
    cdef readonly Distinct sources, victims
    cdef readonly CountTable open_ports
    cdef uint8_t[::1] port_bits
    cdef readonly int64_t ports
    cdef Sums ended

    cdef inline bint matches(self, const FlowEnd* flow) except -1
    @cython.locals(i=Py_ssize_t)
    cpdef list between(self, flows, int64_t since_us, int64_t until_us)
    @cython.locals(i=Py_ssize_t, answered=bint)
    cdef int count(self, flows, Sums* sums) except -1
    @cython.locals(sums=Sums)
    cpdef object totals(self, open_flows)
    cpdef int add_ended(self, flows) except -1
