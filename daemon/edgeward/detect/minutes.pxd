cimport cython
from libc.stdint cimport int64_t, uint8_t

from edgeward.records cimport Subject


@cython.final
cdef class Present:
    cdef readonly int64_t number, rows, last_us
    cdef readonly double snapshots, hosts, bytes, error, all_bytes, all_packets
    cdef readonly bint suspect
    cdef public int64_t departed, suspected
    cdef Subject flow
    cdef float worst

    cdef inline void begin(self, int64_t number) noexcept


cdef bint is_local(Subject* subject, bint private) noexcept

@cython.locals(i=Py_ssize_t, present=Present, number=int64_t, weight=double, doubtful=bint)
cpdef int tally(
    dict presents, Subject[::1] subjects, const double[:] hosts, const float[:] errors,
    const uint8_t[::1] suspect, const uint8_t[::1] private, int64_t offset_us,
    object meet, object close,
) except -1
