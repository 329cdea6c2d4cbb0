cimport cython
from libc.stdint cimport int64_t, uint64_t

from edgeward.flows.meter cimport Meter
from edgeward.net.records cimport Flow, FlowEnd, Packet, Totals
from edgeward.net.views cimport View

cdef enum:
    ENDS = 2048  # flow-end records in a full batch


cdef class DetectionMeter(Meter):
    cdef object records
    cdef FlowEnd[::1] ends
    cdef Py_ssize_t ended

    cdef int add_first(self, Flow* flow, Packet* packet, int direction, int backward) except -1
    cdef int add(self, Flow* flow, Packet* packet, int direction, bint note_pause) except -1
    @cython.locals(slot=Py_ssize_t, silent_us=int64_t)
    cdef int free_spent(self) except -1
    cdef int end(self, Flow* flow) except -1
    cdef int write(self, Flow* flow, int64_t now_us) except -1

    @cython.locals(size=int64_t, left=int64_t)
    cdef int split(self, Flow* flow, Packet* packet, int direction, bint note_pause) except -1
    cdef int report(self, Flow* flow, bint partial) except -1
    @cython.locals(count=Py_ssize_t, is_source=bint)
    cdef Py_ssize_t fill_open(self, View out, unsigned* slot, uint64_t hi, uint64_t lo) except -1
    cdef inline int fill(self, FlowEnd* record, Flow* flow, bint partial) except -1
    cdef Py_ssize_t report_open(self, Py_ssize_t slot) except -1


cdef inline Totals* totals_of(Flow* flow) noexcept:
    return <Totals*>(flow + 1)

cdef inline void count_packet(Flow* flow, Packet* packet, int direction) noexcept:
    cdef Totals* totals = totals_of(flow)
    totals.packets[direction] += 1
    totals.bytes[direction] += packet.length
    totals.unscored_bytes[direction] += packet.length
    totals.last_us = packet.time_us
    if not totals.dst_mac and direction:  # a Linux cooked capture names only the sender
        totals.dst_mac = packet.src_mac
