cimport cython
from libc.stdint cimport uint8_t, uint64_t

from edgeward.net.key_table cimport KeyTable

cdef enum:
    STEM_LETTERS = 5


cdef struct PartyName:
    uint64_t domain, stem
    bint dynamic, cheap


@cython.locals(key=uint64_t, i=Py_ssize_t)
cdef uint64_t digest(uint64_t seed, const uint8_t* text, Py_ssize_t start, Py_ssize_t stop) noexcept
cdef Py_ssize_t label_before(const uint8_t* text, Py_ssize_t start) noexcept


@cython.final
cdef class Suffixes:
    cdef KeyTable dynamic, cheap

    @cython.locals(top=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t, generic=bint)
    cdef int read(self, uint64_t seed, const uint8_t* text, Py_ssize_t size, PartyName* out) except -1
