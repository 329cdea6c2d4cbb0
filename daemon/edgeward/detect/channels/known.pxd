cimport cython
from libc.stdint cimport int64_t, uint64_t

from edgeward.net.key_table cimport KeyTable

cdef enum:
    ENTRIES = 16384


cdef struct Entry:
    uint64_t key
    int64_t time_us, rank


@cython.final
cdef class Known:
    cdef KeyTable keys
    cdef Entry[::1] entries
    cdef readonly object array

    cdef int64_t time_us(self, uint64_t key) except? -1
    cdef int expect(self, uint64_t key) except -1
    cdef Entry* entry(self, uint64_t key, int64_t time_us, int64_t rank) except NULL
    cdef int first(self, uint64_t key, int64_t time_us, int64_t rank) except -1
    cdef int latest(self, uint64_t key, int64_t time_us, int64_t rank) except -1
    @cython.locals(i=Py_ssize_t)
    cpdef int restore(self, Entry[::1] entries) except -1
