cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.decode.name_writer cimport Name
from edgeward.decode.spans cimport Span
from edgeward.inventory.bindings cimport Bindings
from edgeward.net.key_table cimport KeyTable
from edgeward.net.records cimport FlowEnd
from edgeward.net.views cimport View, record_at, view_of

cpdef enum:  # FlowName.source
    UNNAMED
    HELLO  # the flow's own TLS or QUIC hello, or HTTP Host
    OWN_ANSWER  # a DNS answer to this client
    RESOLVER_ANSWER  # a DNS answer to the LAN's resolver

cdef enum:
    TEXTS = 8192
    SHORT_TEXT = 63
    NOTES = 32768
    LOOKUPS = 16384
    DEPTH = 4  # names that one client has lately been given for one address
    RESOLVERS = 4
    AHEAD = 4  # records or flows whose notes are being fetched
    FORETOLD = 3  # others' connections that a host's look-ups foretell before it is a resolver

cdef enum:  # what a note is about
    CONNECTION = 1
    ASKED, LATEST_ASKER, ANNOUNCED, CREDIT


cdef struct FlowName:
    uint64_t key
    uint8_t source, of_source
    uint32_t src_device, dst_device

cdef struct Note:
    uint64_t value, serial
    int64_t time_us
    uint8_t source

cdef struct Naming:  # a record that gives a name
    const Name* record
    Span text
    uint64_t name, key

cdef struct Lookup:  # newest first
    uint64_t names[<int>DEPTH]
    int64_t times_us[<int>DEPTH]


@cython.final
cdef class FlowNames:
    cdef Bindings bindings
    cdef KeyTable text_keys, note_keys, lookup_keys
    cdef uint8_t[:, ::1] texts, long_texts
    cdef Note[::1] notes
    cdef Lookup[::1] lookups
    cdef uint64_t[::1] resolvers
    cdef int64_t[::1] resolver_ranks
    cdef uint64_t seed
    cdef int64_t announced_until_us
    cdef readonly int64_t unasked
    cdef readonly object latest

    cdef uint64_t key(self, uint64_t first, uint64_t hi, uint64_t lo) noexcept
    cdef uint64_t client(self, uint32_t device, uint64_t hi, uint64_t lo) noexcept
    cdef uint64_t endpoint(self, uint64_t hi, uint64_t lo, uint64_t port, uint64_t protocol) noexcept
    cdef Note* find_note(self, uint64_t key) except? NULL
    cdef Note* note(self, uint64_t key, int64_t rank) except NULL
    @cython.locals(i=int64_t, numeric=bint)
    cdef bint is_address(self, Span text) noexcept
    cdef Span text_at(self, Py_ssize_t slot) except *
    cdef int keep_text(self, uint64_t key, Span text, int64_t rank) except -1
    @cython.locals(i=int64_t, count=int64_t, is_dns=bint)
    cpdef int learn(self, records, buffer) except -1
    @cython.locals(name=uint64_t, now_us=int64_t, message=uint64_t, note='Note*')
    cdef int take(self, Naming* naming) except -1
    cdef int expect_note(self, uint64_t key, bint claiming) except -1
    cdef int expect_flow(self, const FlowEnd* flow) except -1
    @cython.locals(source=uint64_t, target=uint64_t)
    cdef uint64_t note_key(self, const Name* record, uint64_t name) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef int take_answer(self, const Name* record, uint64_t name, uint64_t client) except -1
    @cython.locals(i=Py_ssize_t, place=Py_ssize_t)
    cdef int trust(self, uint64_t client, int64_t rank) except -1
    @cython.locals(i=int64_t, lone=bint)
    cpdef object name(self, flows)
    @cython.locals(source=uint64_t, target=uint64_t, lasts=bint)
    cdef int name_flow(self, const FlowEnd* flow, FlowName* out, uint32_t src_device, uint32_t dst_device) except -1
    @cython.locals(i=Py_ssize_t)
    cdef uint64_t answer(self, uint64_t client, uint64_t hi, uint64_t lo, int64_t time_us) except? 0
    @cython.locals(i=Py_ssize_t)
    cdef uint64_t resolver_answer(self, uint64_t hi, uint64_t lo, int64_t time_us) except? 0
    cdef int credit_asker(self, const FlowEnd* flow, uint64_t client) except -1
    cpdef object text(self, uint64_t key)


cdef inline View flow_names_of(object array) except *:
    return view_of(array, sizeof(FlowName), False)

cdef inline FlowName* flow_name_at(View names, Py_ssize_t place) except NULL:
    return <FlowName*>record_at(names, place, sizeof(FlowName))
