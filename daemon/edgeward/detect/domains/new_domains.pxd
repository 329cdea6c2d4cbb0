cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from edgeward.decode.spans cimport Span
from edgeward.detect.domains.lookup cimport Lookup
from edgeward.detect.gate cimport Gate
from edgeward.net.record_table cimport Records

cdef enum:
    QUEUES = 512
    BARE_LABELS = 256
    QUEUED = 16
    KEPT_BYTES = 62  # of a domain
    CALLS_A_SECOND = 8  # for one queue
    LEAST_IN_A_HURRY = 6  # domains in a call that follows another within a second


cdef struct Queued:
    int64_t time_us
    uint8_t text[<int>KEPT_BYTES]
    uint8_t size, label_size, has_host

cdef struct Queue:
    int64_t count, wanted, calls, called_us, open_until_us
    Queued domains[<int>QUEUED]


@cython.final
cdef class NewDomains:
    cdef Records queues, bare
    cdef Gate gate
    cdef object judge
    cdef int64_t least[2]
    cdef readonly int64_t unjudged

    cdef int note_bare(self, uint64_t client, Span label, int64_t now_us) except -1
    @cython.locals(queue='Queue*')
    cdef bint is_open(self, uint64_t client, bint failed, int64_t now_us) except -1
    @cython.locals(queue='Queue*', queued='Queued*', now_us=int64_t, key=uint64_t, wanted=int64_t)
    cdef bint add(self, const Lookup* lookup, bint failed) except -1
    @cython.locals(i=int64_t, queued='Queued*', asked_us='int64_t*')
    cdef int hand_over(self, Queue* queue, const Lookup* lookup, bint failed) except -1
