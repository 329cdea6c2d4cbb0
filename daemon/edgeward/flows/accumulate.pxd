from libc.stdint cimport int64_t

from edgeward.records cimport Packet, Side, Spread, Stats


cdef void observe(Spread* spread, double before, double value) noexcept
cdef void extend_bulk(Side* side, Side* other, int64_t time_us, int64_t payload) noexcept
cdef void add_packet(Stats* stats, Packet* packet, int direction, bint note_pause) noexcept
