cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.records cimport Flow

cdef enum:  # the order of columns.SCOPES
    SOURCE
    PAIR
    SWEEP
    CHANNEL
    TARGET
    SERVICE
    ECHO
    SCOPES

cdef enum:
    FAST
    MIDDLE
    SLOW
    SPANS

cdef enum:
    FLOWS
    PRESENCE  # 1 at each new flow, so what it lacks of 1 is how new the scope is
    PEERS
    VARIETY
    ANSWERS
    REFUSALS
    TALKS
    HOLDS
    CLOSES
    ALIKE
    LOGINS
    REQUESTS
    DENIALS
    WELCOMES
    PACKETS
    BYTES
    REPLY_PACKETS
    REPLY_BYTES
    COUNTERS = 20  # padded, so that loops over them become whole vector instructions

cdef enum:
    WAYS = 4
    SETS = 2048
    TICK_BITS = 16  # counts fade in steps of 65 ms
    FADE_TICKS = 16384

cdef struct Tally:
    int64_t tick, since_us
    float last_size
    float count[<int>SPANS][<int>COUNTERS]


@cython.final
cdef class Context:
    cdef uint8_t[::1] memory
    cdef uint32_t[::1] tags
    cdef float[:, ::1] fading
    cdef uint64_t seed, draws
    cdef uint64_t keys[<int>SCOPES]
    cdef Tally* found[<int>SCOPES]
    cdef Tally nothing, everyone
    cdef int64_t tick
    cdef readonly int64_t evictions

    cdef inline Tally* tally(self, Py_ssize_t slot) except NULL
    cdef inline float* fade(self, int64_t since) except NULL
    cdef inline int refresh(self, Tally* tally) except -1
    @cython.locals(scope=int, slot=Py_ssize_t, first=Py_ssize_t, tag=uint32_t, port=uint64_t)
    cdef int look_up(self, Flow* flow, int64_t now_us) except -1
    @cython.locals(slot=Py_ssize_t, first=Py_ssize_t, weakest=Py_ssize_t, strength=float, least=float)
    cdef Tally* claim(self, int scope) except NULL
    cdef inline double sample(self, double load) noexcept
    @cython.locals(scope=int, span=int, load=double, weight=double, novelty='float[7]')
    cdef int count_flow(self, Flow* flow) except -1
    @cython.locals(scope=int, span=int, i=int, news='float[20]', change='float[3][20]', size=float)
    cdef int settle(self, Flow* flow) except -1
    @cython.locals(scope=int, span=int, counter=int)
    cdef double* put(self, double* row, int64_t now_us) noexcept
