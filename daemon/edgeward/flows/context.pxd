cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from edgeward.net.records cimport Flow, Stats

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

cdef enum:  # places in Tally.count
    # For each span in turn.
    FLOWS
    PEERS
    VARIETY
    PACKETS
    PER_SPAN
    SLOW_FLOWS = 8

    # For the slow span alone.
    ANSWERS = 12
    REFUSALS
    TALKS
    HOLDS
    CLOSES
    ALIKE
    LOGINS
    DENIALS
    WELCOMES

    # For the middle span alone.
    RECENT_ANSWERS
    RECENT_TALKS
    REQUESTS
    BYTES
    REPLY_PACKETS
    REPLY_BYTES

    LAST_SIZE  # of a channel's closed connection, or a sweep's latest subnet; it does not fade
    COUNTERS

cdef enum:
    WAYS = 4
    SETS = 2048
    TICK_BITS = 16  # counts fade in steps of 65 ms
    FADE_TICKS = 16384
    SLOW_TICKS = 3052  # the slow span
    HALF_LIFE_TICKS = 2115

cdef struct Tally:  # two cache lines
    float count[<int>COUNTERS]
    uint32_t tick, flow_tick  # when it was last faded, and when its last flow began
    int64_t since_us

cdef struct Ways:  # all that is read to find a tally, or a place for one
    uint32_t tags[<int>WAYS]
    uint32_t spent[<int>WAYS]  # the tick at which its flows of the slow span will have faded to 1


cdef struct Place:  # of a flow's tally in one scope
    uint32_t set, tag
    uint32_t slot  # from 1, as last seen; 0 if it had none


cdef extern from *:
    # Four counters in one of the CPU's vectors. GCC does not find these by itself.
    """
    typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
    #define four(first, middle, last) ((Four){first, middle, middle, last})
    """
    ctypedef float Four
    Four four(float first, float middle, float last) noexcept


cdef inline void mark_told(Stats* stats) noexcept:
    # Follows each `settle`, or the making of the copy that it will be given.
    cdef int side
    for side in range(2):
        stats.told.packets[side] = stats.side[side].packets
        stats.told.bytes[side] = <uint64_t>stats.side[side].length.total
    stats.told_marks = stats.marks
    stats.told_requests = stats.requests
    stats.told_denials = stats.denials
    stats.told_welcomes = stats.welcomes


@cython.final
cdef class Context:
    cdef uint8_t[::1] tallies, sets
    cdef float[::1] fading
    cdef uint64_t seed, draws
    cdef Tally* found[<int>SCOPES]
    cdef Tally* nothing
    cdef Tally everyone
    cdef float no_news[<int>COUNTERS]
    cdef uint32_t tick
    cdef readonly int64_t evictions

    cdef inline Tally* tally(self, size_t slot) except NULL
    cdef inline Ways* ways(self, size_t number) except NULL
    @cython.locals(ticks=uint32_t, row=size_t)
    cdef inline float* fade(self, uint32_t since) except NULL
    @cython.locals(i=int)
    cdef inline int update(self, Tally* tally, const float* news) except -1
    @cython.locals(way=int, found=uint32_t)
    cdef inline Py_ssize_t find(self, Place* place) except -1
    @cython.locals(way=Py_ssize_t, weakest=Py_ssize_t, left=int32_t, least=int32_t)
    cdef inline Py_ssize_t weakest_way(self, Ways* ways) noexcept
    @cython.locals(at=int, place=Place)
    cdef bint is_provoked(self, Flow* flow) except -1
    cdef double repeats(self) noexcept
    @cython.locals(scope=int, port=uint64_t)
    cdef int find_places(self, Flow* flow, Place* places) except -1
    @cython.locals(scope=int, slot=uint32_t)
    cdef int expect(self, Place* places, bint claiming) except -1
    @cython.locals(scope=int, slot=uint32_t)
    cdef int look_up(self, Place* places, int64_t now_us) except -1
    @cython.locals(way=Py_ssize_t, left=int32_t)
    cdef Tally* claim(self, Place* place) except NULL
    cdef inline double sample(self, double load) noexcept
    @cython.locals(scope=int, span=int, known=bint, load=double, weight=double, at=int, novelty='float[7][3]',
                   asking=bint, nearby=bint, subnet=float, slot=size_t)
    cdef float count_flow(self, Flow* flow, Place* places) except -1
    @cython.locals(scope=int, span=int, i=int, news='float[28]', size=float, packets=float)
    cdef int settle(self, Flow* flow) except -1
    @cython.locals(scope=int, span=int, i=int)
    cdef double* put(self, double* row, int64_t now_us) noexcept


cdef Place place_of(int scope, uint64_t key) noexcept
