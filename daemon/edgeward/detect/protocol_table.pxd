cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from edgeward.net.key_table cimport KeyTable
from edgeward.net.records cimport Packet

cdef enum:
    SLOTS = 2048
    MIN_PROTOCOLS = 8

cdef struct Pair:
    int64_t first_us, last_us, packets, protocols, batch
    uint64_t tried[4]  # a bit for each protocol


@cython.final
cdef class ProtocolTable:
    cdef readonly KeyTable keys
    cdef uint8_t[::1] memory
    cdef uint8_t unusual[256]
    cdef int64_t batch

    cdef inline Pair* pair(self, Py_ssize_t slot) except NULL
    @cython.locals(i=Py_ssize_t, slot=Py_ssize_t, found=list)
    cpdef object examine(self, packets)
    @cython.locals(key=uint64_t, slot=Py_ssize_t, bit=uint64_t)
    cdef Py_ssize_t count(self, Packet* packet) except -1
