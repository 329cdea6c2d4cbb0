cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class SteadyClock:
    cdef readonly int64_t now_us, offset_us
    cdef int behind

    @cython.locals(i=Py_ssize_t, later=Py_ssize_t)
    cpdef int steady(self, packets) except -1
    cpdef int64_t read(self, int64_t time_us, int patience) noexcept
