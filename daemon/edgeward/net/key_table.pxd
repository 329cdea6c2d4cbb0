cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

cdef enum:
    WAYS = 8

cdef extern from *:
    int trailing_zeros "__builtin_ctzll" (uint64_t word) noexcept


cdef inline uint64_t ways_with(uint64_t tags, uint64_t tag) noexcept:
    # The top bit of each byte of `tags` that equals `tag`.
    cdef uint64_t low_bits = 0x7F7F7F7F7F7F7F7FULL, gaps = tags ^ tag * 0x0101010101010101ULL
    return ~((gaps & low_bits) + low_bits | gaps | low_bits)


@cython.final
cdef class KeyTable:
    cdef uint64_t[::1] tags, keys
    cdef int64_t[::1] ranks
    cdef uint64_t seed
    cdef Py_ssize_t mask
    cdef bint fresh
    cdef readonly int64_t claims, evictions

    @cython.locals(ways=uint64_t, first=Py_ssize_t, slot=Py_ssize_t)
    cdef inline Py_ssize_t search(self, uint64_t key, uint64_t hashed) except -2
    cpdef Py_ssize_t find(self, uint64_t key) except -2
    @cython.locals(slot=Py_ssize_t)
    cpdef Py_ssize_t claim(self, uint64_t key, int64_t rank) except -1
    @cython.locals(free=uint64_t, way=Py_ssize_t, weakest=Py_ssize_t)
    cdef inline Py_ssize_t vacancy(self, Py_ssize_t first) except -1
    @cython.locals(shift=int, byte=uint64_t)
    cdef inline int set_tag(self, Py_ssize_t slot, uint64_t tag) except -1
    @cython.locals(first=Py_ssize_t, ways=uint64_t)
    cdef Py_ssize_t expect(self, uint64_t key, bint claiming) except -2
    cpdef int keep(self, Py_ssize_t slot, int64_t rank) except -1
    cpdef int release(self, Py_ssize_t slot) except -1


cdef uint64_t tag_of(uint64_t hashed) noexcept
