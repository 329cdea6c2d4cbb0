cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from edgeward.detect.channels.known cimport Known
from edgeward.detect.channels.party_names cimport Suffixes
from edgeward.detect.channels.rows cimport Channel, Profile
from edgeward.inventory.flow_names cimport FlowNames
from edgeward.net.key_table cimport KeyTable
from edgeward.net.records cimport FlowEnd

cdef enum:
    CHANNELS = 4096
    PROFILES = 1024
    DUE = 128
    FIRST_LOOK = 6  # check-ins
    MAX_ALLOWANCE = 200

cdef enum:  # what an entry of `Known` is about
    ADDRESS = 1
    DOMAIN, CLAIMED_DOMAIN, STEM, SERVICE, REGULAR

cdef enum:  # how a service is spoken to
    ANY_MANNER
    IN_TLS, IN_HTTP, IN_OTHER


@cython.final
cdef class ChannelTable:
    cdef KeyTable keys, profile_keys
    cdef Channel[::1] channels, due
    cdef Profile[::1] profiles
    cdef Suffixes suffixes
    cdef FlowNames names
    cdef readonly Known known
    cdef readonly object channel_array, profile_array, due_array
    cdef readonly Py_ssize_t due_count
    cdef readonly int64_t evictions, shift_us
    cdef public uint64_t seed
    cdef public int64_t now_us, pause_us, learning_us
    cdef bint resuming
    cdef uint64_t lost_key
    cdef int64_t lost_us
    cdef bint outage

    cdef inline uint64_t key(self, uint64_t kind, uint64_t device, uint64_t value) noexcept
    cdef inline uint64_t address(self, uint64_t hi, uint64_t lo) noexcept
    @cython.locals(i=Py_ssize_t, flow=FlowEnd, device=uint32_t, other=uint32_t, name=uint64_t, claimed=bint)
    cpdef Py_ssize_t add(self, flows, names, Py_ssize_t start) except -1
    cdef Profile* profile(self, uint32_t device, int64_t time_us) except NULL
    @cython.locals(traits=int, confirmed=bint, key=uint64_t, slot=Py_ssize_t, at=Py_ssize_t)
    cdef Py_ssize_t slot_of(
        self, FlowEnd* flow, Profile* profile, uint64_t name, bint claimed, uint32_t other
    ) except -1
    @cython.locals(i=Py_ssize_t, depth=Py_ssize_t, client=uint64_t, slot=Py_ssize_t)
    cdef bint was_answered(self, FlowEnd* flow, uint32_t device, uint64_t name) except -1
    @cython.locals(checked_in=bint, proved=bint, ahead_us=int64_t)
    cdef int follow(self, Py_ssize_t slot, FlowEnd* flow, Profile* profile) except -1
    @cython.locals(recent=bint)
    cdef bint in_outage(self, Channel* channel, FlowEnd* flow) noexcept
    @cython.locals(hours=double)
    cdef void pace(self, Profile* profile) noexcept
    @cython.locals(manner=uint64_t, port=uint64_t)
    cdef uint64_t service(self, Channel* channel, bint any_manner) noexcept
    @cython.locals(before_us=int64_t, address=uint64_t, device=uint64_t, known=bint)
    cdef int meet(self, Channel* channel, Profile* profile, bint talked) except -1
    cdef bint is_trusted(self, Channel* channel) noexcept
    @cython.locals(since_us=int64_t, rank=int64_t, brief=int64_t, i=int, count=int, address=uint64_t, device=uint64_t)
    cdef int note(self, Channel* channel) except -1
    @cython.locals(port=uint64_t, standing=uint64_t)
    cdef uint64_t regular(self, Channel* channel, uint64_t joined) noexcept
    @cython.locals(joined=int, ended_us=int64_t, trait=int)
    cdef int find_predecessor(self, Channel* channel) except -1
    @cython.locals(i=Py_ssize_t, place=Py_ssize_t)
    cdef void note_upload(self, Channel* channel, Profile* profile) noexcept
    @cython.locals(due=int, age_us=int64_t, fit=bint)
    cdef int offer(self, Channel* channel, Profile* profile) except -1
    @cython.locals(i=Py_ssize_t)
    cpdef int accuse(self, uint64_t key, int charge, float confidence) except -1
    @cython.locals(i=Py_ssize_t)
    cpdef int restore(self, Channel[::1] channels, Profile[::1] profiles) except -1
