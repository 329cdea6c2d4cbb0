cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.net.records cimport Frame, big32

cdef extern from *:
    uint32_t swapped "__builtin_bswap32" (uint32_t value) noexcept


cdef inline int64_t ordered32(const uint8_t* start, bint big_endian) noexcept:
    return <uint32_t>big32(start) if big_endian else swapped(big32(start))


@cython.final
cdef class Indexer:
    cdef const uint8_t[::1] data
    cdef Frame[::1] out
    cdef object frames
    cdef Py_ssize_t count
    cdef public bint big_endian
    cdef int64_t last_us
    cdef int64_t[:, ::1] interfaces
    cdef readonly Py_ssize_t interface_count

    cdef inline int64_t u16(self, Py_ssize_t at) except -1
    cdef inline const uint8_t* span(self, Py_ssize_t at, Py_ssize_t size) except NULL
    cdef inline int64_t u32(self, Py_ssize_t at) except -1
    cdef inline Frame* add(self, Py_ssize_t offset, int64_t captured, int64_t length) except NULL
    cpdef Py_ssize_t pcap(
        self, const uint8_t[::1] data, Py_ssize_t at, int link_type, int64_t per_us, int header
    ) except -1
    @cython.locals(ticks=uint64_t, per_s=uint64_t)
    cpdef Py_ssize_t pcapng(self, const uint8_t[::1] data, Py_ssize_t at) except -1
    @cython.locals(position=Py_ssize_t, fetched=Py_ssize_t, echoed=bint)
    cpdef int ring(self, const uint8_t[::1] data, const int64_t[:, ::1] watched) except -1
