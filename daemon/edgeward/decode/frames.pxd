cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.decode.tunnels cimport Contents, Conversations
from edgeward.net.records cimport Packet
from edgeward.net.views cimport View

cdef enum:  # what became of a frame; the order of SKIP_REASONS
    DECODED
    NOT_IP
    FOREIGN_LINK
    CUT_SHORT
    MALFORMED
    CARRIED  # a fragment of a tunnel packet or of a TCP header, which another packet stands for

cdef enum:
    AHEAD = 12  # frames whose headers are being fetched
    WAYS = 4  # first fragments remembered in each slot, so that datagrams may share one
    MAX_HALVES = 64  # of TCP headers, that may wait unseen for their other half
    NESTING = 3  # tunnels within each other that are opened
    JUMBO = 9216  # the most that a tunnel's first fragment may claim to carry
    SHORT_SNAP = 200  # the ring keeps more, so padded headers cannot make a live packet a cut one
    HINT_BYTES = 12  # of a TCP payload, to tell what it says


@cython.final
cdef class Decoder:
    cdef const uint8_t[::1] data
    cdef Packet[::1] out
    cdef object packets
    cdef Packet* packet
    cdef Py_ssize_t start, end, wire_end
    cdef int64_t[::1] outcomes
    cdef uint64_t[:, :, ::1] fragments
    cdef uint64_t[:, ::1] halves
    cdef int waiting
    cdef uint64_t seed
    cdef uint64_t* unfinished
    cdef Conversations conversations
    cdef bint detecting, short_snap
    cdef public bint open_tunnels
    cdef object last_carrier
    cdef Packet[::1] carrier
    cdef readonly int64_t frames, bytes, arps, strays, tunnelled, too_deep, headless, unread, shortened

    cdef inline const uint8_t* span(self, Py_ssize_t at, Py_ssize_t size) except NULL
    cdef inline int64_t u8(self, Py_ssize_t at) except -1
    cdef inline int64_t u16(self, Py_ssize_t at) except -1
    cdef inline int64_t u32(self, Py_ssize_t at) except -1
    cdef inline uint64_t u64(self, Py_ssize_t at) except? 1
    cdef inline uint64_t mac(self, Py_ssize_t at) except? 1
    @cython.locals(i=Py_ssize_t, count=Py_ssize_t, first='const uint8_t*')
    cdef Py_ssize_t run(self, View frames) except -1
    @cython.locals(contents=Contents, depth=int, stop=Py_ssize_t, cut=bint, rest='uint64_t*')
    cdef Py_ssize_t unwrap(self, Py_ssize_t count) except -1
    cdef Py_ssize_t give_up(self, Py_ssize_t count) except -1
    cdef inline bint snapped(self, Py_ssize_t stop) noexcept
    cdef inline int ethernet(self, Py_ssize_t at) except -1
    cdef inline int link(self, int link_type, Py_ssize_t at) except -1
    cdef inline int ether(self, int64_t ether_type, Py_ssize_t at) except -1
    cdef int ppp(self, Py_ssize_t at) except -1
    cdef inline int ip(self, Py_ssize_t at) except -1
    cdef int arp(self, Py_ssize_t at) except -1
    cdef inline int ipv4(self, Py_ssize_t at) except -1
    @cython.locals(offset=int64_t)
    cdef int ipv6(self, Py_ssize_t at) except -1
    @cython.locals(tag=uint64_t, slot=Py_ssize_t, way=Py_ssize_t, owed=int64_t, split=bint)
    cdef int fragment(self, int64_t ident, int64_t offset, Py_ssize_t at, Py_ssize_t stop) except -1
    @cython.locals(outcome=int)
    @cython.locals(slot=Py_ssize_t, way=Py_ssize_t)
    cdef int remember(self, uint64_t tag, uint64_t owed) except -1
    @cython.locals(first=uint64_t, second=uint64_t, end=int64_t, header=int64_t)
    cdef int split_header(self, uint64_t tag, int64_t offset, Py_ssize_t at, Py_ssize_t stop) except -1
    cdef inline int transport(self, int protocol, Py_ssize_t at, Py_ssize_t stop) except -1
    @cython.locals(seen=Py_ssize_t, lead=uint8_t)
    cdef inline int tcp(self, Py_ssize_t at, Py_ssize_t stop) except -1
    cdef int quote(self, Py_ssize_t at, Py_ssize_t stop) except -1
