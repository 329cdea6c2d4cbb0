cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.net.record_table cimport Records
from edgeward.net.records cimport Packet
from edgeward.net.views cimport View

cdef enum:
    REQUEST = 1
    REPLY = 2

cdef enum:
    STATIONS = 4096
    ADDRESSES = 8192
    SEEKERS = 512
    CLAIMANTS = 1024
    OWNERS = 4  # of one address
    SOUGHT = 256
    CLAIMS = 64

cdef enum:
    ANSWER_WITHIN_US = 5000000
    OWNED_FOR_US = 600000000
    # A device looks for a few absent neighbours; only a sweep looks for this many.
    SWEEP_ADDRESSES = 40
    SWEEP_WITHIN_US = 60000000
    # A router seeks absent hosts for others, and many poll their whole subnet to list its devices.
    # One is known by the senders whose packets it passes on.
    ROUTED_SENDERS = 3
    SAMPLED_PACKETS = 32
    # A cache stays poisoned only if the claim is repeated. One that contradicts another station
    # needs the fewest repeats; a station that merely answers unasked needs many.
    CLAIMS_WITHIN_US = 120000000
    CONTESTED_CLAIMS = 3
    TWO_FACED_CLAIMS = 6
    LONE_CLAIMS = 20
    SHARED_CLAIMS = 30  # to one listener, by one of several ports of a host
    # A sleep proxy or an extender claims an address again only after its owner was back a while.
    # A spoofer never stops.
    HANDOVER_US = 15000000
    PORTS_APART = 8  # the MAC addresses of one machine's ports

cdef struct Station:
    int64_t swept_us, spoofed_us  # its latest sightings
    uint32_t answers_for  # an address for which it alone answered a question
    uint32_t address  # the first that it asked from, which is most likely its own

cdef struct Question:
    int64_t time_us
    uint64_t answered_by

cdef struct Senders:
    uint32_t count
    uint32_t addresses[<int>ROUTED_SENDERS + 1]

cdef struct Owners:  # in the order that they first spoke
    int64_t count
    uint64_t macs[<int>OWNERS + 1]
    int64_t times_us[<int>OWNERS + 1]

cdef struct Sought:  # oldest first
    int64_t count, checked
    uint32_t addresses[<int>SOUGHT]
    int64_t times_us[<int>SOUGHT]

cdef struct Claim:
    int64_t time_us
    uint32_t address, listener
    bint contested, shared

cdef struct Claims:  # oldest first
    int64_t count
    Claim made[<int>CLAIMS]


@cython.final
cdef class ArpTables:
    cdef Records stations, senders, owners, asked, sought, claims
    cdef int64_t sample_due_us
    cdef list sweeps_and_spoofs

    @cython.locals(i=Py_ssize_t)
    cpdef list examine(self, packets)
    @cython.locals(i=Py_ssize_t, n=Py_ssize_t, address=uint32_t, known=bint)
    cdef int find_routers(self, View packets) except -1
    @cython.locals(sweeps=bint, spoofs=bint)
    cdef int take(self, Packet* packet) except -1
    @cython.locals(i=Py_ssize_t, kept=Py_ssize_t, first=Py_ssize_t, check=bint, recent=bint)
    cdef bint is_sweeping(self, Packet* packet) except -1
    @cython.locals(i=Py_ssize_t, own=Py_ssize_t, oldest=Py_ssize_t)
    cdef int64_t note_owner(self, Owners* owners, Packet* packet) noexcept
    @cython.locals(i=Py_ssize_t, rival_us=int64_t, rival=uint64_t, suspect=bint, contested=bint, shared=bint, persists=bint)
    cdef bint is_spoofing(self, Station* station, Packet* packet) except -1
    @cython.locals(i=Py_ssize_t, first=Py_ssize_t, disputes=int, two_faced=bint, own=int, repeats=int)
    cdef bint add_claim(self, Station* station, Packet* packet, bint contested, bint shared) except -1
    cdef bint routes(self, uint64_t mac) except -1
    cdef int note_answer(self, Station* station, Question* question, Packet* packet) except -1
    @cython.locals(i=Py_ssize_t)
    cdef object sweep_of(self, Station* station, Packet* packet)
    @cython.locals(i=Py_ssize_t)
    cdef object spoof_of(self, Station* station, Packet* packet)
