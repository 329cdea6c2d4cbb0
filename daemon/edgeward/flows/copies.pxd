cimport cython
from libc.stdint cimport int64_t, uint64_t

from edgeward.records cimport Packet


@cython.final
cdef class Copies:
    cdef int64_t[:, ::1] recent
    cdef uint64_t seed
    cdef int64_t passed
    cdef int only_interface
    cdef readonly int64_t dropped

    @cython.locals(i=Py_ssize_t, kept=Py_ssize_t, slot=Py_ssize_t, tag=uint64_t, mark=int64_t)
    cpdef Py_ssize_t drop(self, Packet[::1] packets) except -1
