cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from edgeward.flows.context cimport SCOPES, Context, Place
from edgeward.flows.detection_meter cimport DetectionMeter
from edgeward.flows.screen cimport Screen
from edgeward.net.records cimport Flow, Packet

cdef enum:
    DEPTH = 8  # visits that wait while their tallies are fetched

cdef enum:  # Visit.purpose; each also settles the flow's news
    SETTLE
    COUNT
    ROW

cdef struct Visit:  # of a flow to the context
    Place places[<int>SCOPES]
    Flow* flow
    int64_t time_us
    int purpose


cdef class SnapshotMeter(DetectionMeter):
    cdef readonly Context context
    cdef public Screen screen
    cdef Py_ssize_t traits_at
    cdef Visit visits[<int>DEPTH]
    cdef uint8_t[:, ::1] copies
    cdef uint64_t posted, served

    cdef bint absorb(self, Packet* packet) except -1
    cdef int add_first(self, Flow* flow, Packet* packet, int direction, int backward) except -1
    @cython.locals(closed=int, ending=bint)
    cdef int add(self, Flow* flow, Packet* packet, int direction, bint note_pause) except -1
    @cython.locals(held=bint, waiting=bint, wanted=bint)
    cdef bint snapshot(self, Flow* flow) except -1
    cdef bint cut_early(self, Flow* flow) noexcept
    cdef int end(self, Flow* flow) except -1
    cdef int catch_up(self) except -1
    @cython.locals(size=Py_ssize_t)
    cdef int post(self, Flow* flow, int purpose) except -1
    cdef int await_weight(self, Flow* flow) except -1
    cdef int serve(self) except -1
    cdef int write_snapshot(self, Flow* flow, int64_t now_us) except -1
