cimport cython
from libc.stdint cimport uint64_t

from edgeward.records cimport Packet


@cython.final
cdef class Repeats:
    cdef uint64_t[:, ::1] sets
    cdef uint64_t seed
    cdef Py_ssize_t newer, held, window

    cdef inline Py_ssize_t probe(self, Py_ssize_t generation, uint64_t tag) except -1
    @cython.locals(tag=uint64_t)
    cdef int seen(self, uint64_t sender, Packet* packet) except -1
