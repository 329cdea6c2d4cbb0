cimport cython
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    MAX_BOUNDS = 64  # one bit each

cdef struct Test:
    int64_t column
    double sign, least


@cython.final
cdef class Screen:
    cdef Test tests[<int>MAX_BOUNDS]
    cdef Py_ssize_t count
    cdef uint64_t[::1] alternatives

    @cython.locals(i=Py_ssize_t, failed=uint64_t, passed=int)
    cdef bint passes(self, const double* row) except -1
