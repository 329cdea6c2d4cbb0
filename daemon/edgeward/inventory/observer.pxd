cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from edgeward.inventory.bindings cimport Binding, Bindings
from edgeward.net.key_table cimport KeyTable
from edgeward.net.records cimport Packet

cpdef enum:  # evidence about a MAC and an address
    CLAIMED = 1  # in ARP or neighbour discovery, or by speaking to the link as a whole
    ASKED = 2  # not only in an answer, which a proxy gives too
    SPOKE = 4  # it sent something else
    PERSISTED = 8  # and did so again and again
    ANSWERED = 16  # datagrams went both ways
    VERIFIED = 32  # it acknowledged a TCP sequence number that was sent to it
    CLIENT = 64  # it opened an exchange
    ROUTED = 128  # its hop limit shows that it crossed a router
    NEIGHBOUR = 256  # it spoke with an address of its own /24 or /64
    PRIVATE = 512
    TUNNELLED = 1024  # so whoever sent the tunnel's packets chose all of this

cdef enum:
    CANDIDATES = 8192
    RETELL_US = 60000000


cdef struct Candidate:
    uint64_t sent, received, packets, lent_sent, lent_received, lent_packets
    uint64_t sent_to, heard_from, sender
    int64_t first_us, told_us
    uint32_t expected, spoken
    uint16_t evidence, told


cdef struct End:  # one end of the packet in hand
    uint64_t mac, hi, lo, key
    Binding* binding
    bint sends


@cython.final
cdef class Budget:
    cdef double burst, per_us, tokens
    cdef int64_t last_us
    cdef readonly int64_t refused

    cpdef bint take(self, int64_t now_us) noexcept
    cpdef void drain(self) noexcept


cdef uint8_t ALL_REMOTE[256]

cdef bint is_internet(uint64_t hi, uint64_t lo) noexcept
cdef bint is_group(End* end) noexcept
cdef bint is_unspecified(End* end) noexcept
cdef bint is_routed(Packet* packet) noexcept
cdef bint is_discovery(Packet* packet) noexcept
cdef bint is_dhcp(Packet* packet) noexcept
cdef bint is_request(Packet* packet) noexcept
cdef bint share_prefix(End* one, End* other, int ipv4_bits) noexcept
cdef int claim_in(Packet* packet) noexcept
@cython.locals(proves=bint, opens_or_closes=int)
cdef int exchange_in(Packet* packet, Candidate* candidate, End* end, End* peer) noexcept


@cython.final
cdef class Observer:
    cdef Bindings bindings
    cdef KeyTable keys
    cdef Candidate[::1] candidates
    cdef object on_evidence, on_router
    cdef readonly Budget strangers, news, exchanges
    cdef public int64_t offset_us

    @cython.locals(i=Py_ssize_t)
    cpdef int observe(self, packets, Py_ssize_t start, Py_ssize_t stop) except -1
    @cython.locals(inbound=int64_t)
    cdef inline bint count_routine(self, Bindings bindings, Packet* packet) noexcept
    @cython.locals(i=int64_t, at=int64_t, k=int64_t, side=int64_t)
    cpdef int count_undecoded(self, data, frames, packets) except -1
    cpdef tuple collect(self, uint64_t mac, uint64_t hi, uint64_t lo)
    cpdef tuple recall(self, uint64_t mac, uint64_t hi, uint64_t lo)
    cpdef int reset(self, uint64_t mac, uint64_t hi, uint64_t lo) except -1
    cdef inline int locate(self, End* end, uint64_t mac, uint64_t hi, uint64_t lo) except -1
    cdef inline void count(self, Binding* binding, End* end, int64_t size, int64_t time_us) noexcept
    cdef int count_by_mac(self, End* end, int64_t size, int64_t time_us) except -1
    cdef Candidate* candidate(self, uint64_t key, int64_t time_us) except NULL
    @cython.locals(claim=int, remote=bint, routed=bint, known=bint)
    cdef int visit(self, Packet* packet, End* end, End* peer) except -1
    @cython.locals(counted=bint)
    cdef int examine(self, Packet* packet, End* end, End* peer, int claim, bint remote) except -1
    @cython.locals(evidence=int, placed=bint, recent=bint)
    cdef int weigh(
        self, Packet* packet, End* end, End* peer, Binding* station, int claim, bint counted
    ) except -1
    @cython.locals(exchanged=bint, outside=bint, owned=bint)
    cdef bint looks_local(self, int evidence, End* end, End* peer, Binding* station) noexcept
    cdef int note_router(self, Packet* packet, End* end, End* peer, Binding* station) except -1
