cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from edgeward.flows.cutting cimport Rules
from edgeward.flows.repeats cimport Repeats
from edgeward.flows.table cimport DORMANT, FlowTable
from edgeward.net.records cimport Detail, Flow, Key, Packet, RowMeta, Stats
from edgeward.net.views cimport View

cdef enum:
    AHEAD = 16  # packets whose flows are being fetched; a power of two
    # Past a full batch. One packet can end a flow, displace another and give a snapshot of its own,
    # and a subclass may have put off eight more.
    SPARE_ROWS = 12

cdef struct Coming:  # a packet whose flow is being fetched
    Key key
    uint32_t hash, slot
    Flow* flow  # that slot's; like it, only a guess


cdef class Meter:
    cdef readonly FlowTable table
    cdef Repeats repeats
    cdef Rules rules
    cdef bint timers, detailed, blocked
    cdef Detail no_detail
    cdef Coming coming[<int>AHEAD]
    cdef int64_t[::1] ages, columns
    cdef double[::1] scratch
    cdef double[:, ::1] out
    cdef RowMeta[::1] subjects
    cdef object rows
    cdef Py_ssize_t count, room, detail_at
    cdef readonly int64_t now_us
    cdef readonly int64_t due_us, held_us, flows, judged, arps, evictions, forgotten, late

    cdef inline bint full(self) noexcept
    cdef inline int prepare(self, FlowTable table, View packets, Py_ssize_t at) except -1
    @cython.locals(at=Py_ssize_t, due=bint)
    cdef Py_ssize_t consume(self, View packets, Py_ssize_t start) except -1
    cdef bint pass_time(self, int64_t until_us, bint ending) except -1
    @cython.locals(queue=Py_ssize_t, slot=Py_ssize_t, head=Py_ssize_t, due_us=int64_t, time_us=int64_t)
    cdef inline Py_ssize_t next_due(self, FlowTable table) except -1
    @cython.locals(queue=int)
    cdef bint run_timers(self, int64_t until_us, bint ending) except -1
    @cython.locals(slot=Py_ssize_t, direction=int, enough=int, established=int)
    cdef inline int take(self, FlowTable table, Packet* packet, Coming* coming) except -1
    cdef inline int make_room(self) except -1
    @cython.locals(reply=bint, backward=int)
    cdef inline int begin(self, Py_ssize_t slot, Packet* packet, Key* key, bint fresh) except -1
    cdef inline int note_repeat(self, Flow* flow, Packet* packet, int direction) except -1
    cdef inline int retire(self, Flow* flow) except -1

    # What the meters of detection extend.
    cdef bint absorb(self, Packet* packet) except -1
    cdef int add_first(self, Flow* flow, Packet* packet, int direction, int backward) except -1
    cdef int add(self, Flow* flow, Packet* packet, int direction, bint note_pause) except -1
    cdef bint snapshot(self, Flow* flow) except -1
    cdef int catch_up(self) except -1
    cdef int free_spent(self) except -1
    cdef bint cut_early(self, Flow* flow) noexcept
    cdef int end(self, Flow* flow) except -1
    @cython.locals(i=Py_ssize_t)
    cdef int write(self, Flow* flow, int64_t now_us) except -1


cdef inline Detail* detail_of(Meter meter, Flow* flow) noexcept:
    return <Detail*>(<char*>flow + meter.detail_at) if meter.detailed else NULL

cdef inline void mark_scored(Stats* stats, int64_t now_us) noexcept:
    cdef int side
    for side in range(2):
        stats.scored.packets[side] = stats.side[side].packets
        stats.scored.bytes[side] = <uint64_t>stats.side[side].length.total
    stats.scored_us = now_us
