cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.net.records cimport CACHE_LINE, Flow, Key, mix, prefetch

cdef enum:
    # Each queue before these holds the flows that wait to reach one age.
    DORMANT = 6  # flows that were written, and are kept for their direction
    FREE = 7

cdef enum:  # Flow.stage, so that a packet need not read the flow's Link
    UNUSED
    YOUNG  # in the first queue
    GROWING
    WRITTEN  # dormant

cdef struct Link:  # all that a timer reads of a flow in which nothing has happened
    int64_t start_us
    uint32_t hash, before, after
    uint8_t queue

# The direction of a packet cannot be predicted, so these do not branch.
cdef inline bint leads(Key* stored, Key* key) noexcept:
    return not (
        stored.src_lo ^ key.src_lo | stored.dst_lo ^ key.dst_lo
        | stored.src_port ^ key.src_port | stored.dst_port ^ key.dst_port
        | stored.src_hi ^ key.src_hi | stored.dst_hi ^ key.dst_hi
    )

cdef inline bint follows(Key* stored, Key* key) noexcept:
    return not (
        stored.src_lo ^ key.dst_lo | stored.dst_lo ^ key.src_lo
        | stored.src_port ^ key.dst_port | stored.dst_port ^ key.src_port
        | stored.src_hi ^ key.dst_hi | stored.dst_hi ^ key.src_hi
    )

cdef inline bint matches(Key* stored, Key* key) noexcept:
    cdef int unlike = stored.protocol ^ key.protocol | stored.tunnel ^ key.tunnel
    return <int>leads(stored, key) + <int>follows(stored, key) > 2 * unlike

cdef inline Key turned(Key* key) noexcept:
    return Key(
        key.dst_hi, key.dst_lo, key.src_hi, key.src_lo, key.dst_port, key.src_port, key.protocol, key.tunnel
    )


@cython.final
cdef class FlowTable:
    cdef uint8_t[::1] memory, protected, stirred
    cdef Link[::1] links
    cdef uint64_t[::1] index
    cdef uint32_t[::1] heads, tails
    cdef uint64_t seed
    cdef Py_ssize_t slot_bytes, mask, used, hand, protected_count, last_timed
    cdef readonly Py_ssize_t capacity, active

    @cython.locals(at=Py_ssize_t, slot=Py_ssize_t)
    cdef Py_ssize_t find(self, Key* key, uint32_t hashed) except -1
    @cython.locals(at=Py_ssize_t, slot=Py_ssize_t)
    cdef Py_ssize_t insert(self, Key* key, uint32_t hashed) except -1
    @cython.locals(at=Py_ssize_t, hole=Py_ssize_t, home=Py_ssize_t)
    cdef int remove(self, Py_ssize_t slot) except -1
    cdef int move(self, Py_ssize_t slot, int queue) except -1
    @cython.locals(slot=Py_ssize_t)
    cdef inline int expect_next(self, int queue) except -1
    cdef inline int append(self, Py_ssize_t slot, int queue) except -1
    cdef int protect(self, Py_ssize_t slot, bint established) except -1
    @cython.locals(stalest=Py_ssize_t, last_us=int64_t)
    cdef Py_ssize_t victim(self) except -1


# These run for every packet, so they are here, where the meter can inline them.
cdef inline Flow* flow_in(FlowTable table, Py_ssize_t slot) except NULL:
    return <Flow*>&table.memory[slot * table.slot_bytes]

cdef inline bint is_full(FlowTable table) except -1:
    return table.used == table.capacity and not table.heads[FREE]

cdef inline uint32_t hash_of(FlowTable table, Key* key) noexcept:
    # The same for both directions.
    cdef uint64_t source = table.seed + key.src_port, destination = table.seed + key.dst_port
    if key.src_hi | key.dst_hi | (key.src_lo | key.dst_lo) >> 48:
        source, destination = mix(source, key.src_hi), mix(destination, key.dst_hi)
    else:  # an IPv4 address leaves room for its port
        source, destination = source << 48 ^ table.seed, destination << 48 ^ table.seed
    return mix(source, key.src_lo) + mix(destination, key.dst_lo) + key.protocol

cdef inline void fetch(Flow* flow) noexcept:
    # Has the CPU bring a flow, and the line after it, into its cache while other work goes on.
    cdef Py_ssize_t line
    for line in range(<Py_ssize_t>sizeof(Flow) // CACHE_LINE + 1):
        prefetch(<char*>flow + line * CACHE_LINE)

cdef inline Flow* guess(FlowTable table, uint32_t hashed, uint32_t* slot) except NULL:
    # The flow that `find` will most likely give, with no branch.
    cdef uint64_t* entries = &table.index[(hashed & table.mask) + 2] - 2
    cdef uint64_t found = 0
    cdef Py_ssize_t step
    for step in range(3):
        found = entries[step] if entries[step] >> 32 == hashed else found
    slot[0] = found
    return flow_in(table, slot[0])
