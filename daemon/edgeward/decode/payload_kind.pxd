cimport cython
from libc.stdint cimport uint8_t

from edgeward.decode.spans cimport Span


cdef uint8_t HINTED[256]

@cython.locals(at=Py_ssize_t, named=bint, cut=bint)
cdef int payload_hint(Span data, Py_ssize_t size) noexcept
@cython.locals(i=Py_ssize_t)
cdef bint reads(Span data, Py_ssize_t at, const char* text) noexcept
