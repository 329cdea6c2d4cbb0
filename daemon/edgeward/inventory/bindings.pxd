cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from edgeward.net.records cimport mix

cpdef enum:  # Binding.flags
    SETTLED = 1  # an exchange has nothing more to tell of it
    LINKED = 2  # nor has a claim
    USES_ROUTER = 4  # these three are of a MAC's own binding; a pair has a copy of the first
    FORWARDS = 8
    UPLINK = 16  # it forwards to the internet
    CURRENT = 32  # of a pair: its device has the address now


cdef struct Binding:
    uint64_t key, sent, received, packets
    int64_t last_us
    uint32_t device, flags


@cython.final
cdef class Bindings:
    cdef readonly object array
    cdef Binding[::1] slots
    cdef Binding* first
    cdef uint8_t[::1] homes
    cdef uint64_t seed, mask, uplink
    cdef readonly Py_ssize_t count

    @cython.locals(key=uint64_t)
    cpdef int bind(
        self, uint64_t mac, uint64_t hi, uint64_t lo, uint32_t device, uint32_t flags
    ) except -1
    @cython.locals(gap=uint64_t, at=uint64_t)
    cpdef int unbind(self, uint64_t mac, uint64_t hi, uint64_t lo) except -1
    @cython.locals(old=Binding[::1], i=Py_ssize_t)
    cdef int grow(self) except -1
    cdef int mark_home(self, uint64_t key) except -1
    @cython.locals(plain=bint)
    cpdef uint32_t device_of(self, uint64_t mac, uint64_t hi, uint64_t lo) except? 0
    cpdef uint32_t owner(self, uint64_t mac, uint64_t hi, uint64_t lo) except? 0
    cpdef uint32_t flags(self, uint64_t mac, uint64_t hi, uint64_t lo) except? 0
    cpdef tuple collect(self, uint64_t mac, uint64_t hi, uint64_t lo, uint32_t device)
    @cython.locals(i=Py_ssize_t, mac=uint64_t, hi=uint64_t, lo=uint64_t)
    cpdef object devices_of(
        self, records, Py_ssize_t size, Py_ssize_t mac_at, Py_ssize_t hi_at, Py_ssize_t lo_at
    )


# These run for both ends of every packet, so they are here, where other modules can inline them.
cdef inline uint64_t key_of(Bindings table, uint64_t mac, uint64_t hi, uint64_t lo) noexcept:
    cdef uint64_t state = (mac + 1) * table.seed
    return mix(mix(state, hi) if hi else state, lo) << 1 | 1

cdef inline Binding* slot_of(Bindings table, uint64_t key) noexcept:
    # The key's slot, or the free one that it would take. The mask keeps it within the table.
    cdef uint64_t at = key >> 32 & table.mask
    while table.first[at].key != key and table.first[at].key:
        at = at + 1 & table.mask
    return table.first + at

cdef inline Binding* binding_of(Bindings table, uint64_t key) noexcept:
    if not table.homes[key >> 32 & table.mask] >> (key >> 1 & 7) & 1:
        return NULL
    cdef Binding* binding = slot_of(table, key)
    return binding if binding.key else NULL
