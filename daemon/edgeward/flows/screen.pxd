cimport cython
from libc.stdint cimport int64_t, uint64_t


@cython.final
cdef class Screen:
    cdef int64_t[::1] columns
    cdef double[::1] signs, bounds
    cdef uint64_t[::1] alternatives

    @cython.locals(i=Py_ssize_t, failed=uint64_t, fails=uint64_t, passed=int)
    cdef bint passes(self, const double* row) except -1
