# The records that compiled modules hand to each other. Python can read the `cpdef` constants too.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cpdef enum:
    ICMP = 1
    IGMP = 2
    TCP = 6
    UDP = 17
    ICMPV6 = 58
    SCTP = 132

cdef enum:
    FIN = 1
    SYN = 2
    RST = 4
    PSH = 8
    ACK = 16
    URG = 32
    ECE = 64
    CWR = 128

cpdef enum:  # Packet.kind
    WHOLE
    FRAGMENT  # a later fragment, given the ports of its first
    STRAY  # its transport header is missing
    ARP

cpdef enum:  # Packet.tunnel: what carried it; the order of packets.TUNNEL_NAMES
    NO_TUNNEL
    GRE
    ERSPAN
    TZSP
    VXLAN
    GENEVE

cpdef enum:  # Packet.hint: what the first bytes of the payload look like
    NO_HINT
    SSH
    TLS
    MQTT
    LOGIN
    REQUEST
    POST
    PARTIAL  # an HTTP request that stops before the end of its header
    DENIAL
    WELCOME
    IRC

cdef enum:  # Stats.teardown
    OPEN
    ONE_FIN
    TWO_FINS
    SHUT

cpdef enum:  # Stats.marks: what has happened in a flow so far
    ANSWERED = 1
    REFUSED = 2
    TALKED = 4  # payload went both ways
    HELD = 8  # the client followed its SYN with an ACK
    CLOSED = 16
    INTRODUCED = 32  # a login protocol was spoken
    VERIFIED = 64  # the client proved that it received the server's SYN-ACK
    SERVER_CLOSED = 128

cdef enum:
    SECOND = 1000000
    FLOW_TIMEOUT = 120000000


cdef struct Frame:
    int64_t time_us, offset
    uint32_t captured, length
    uint16_t link_type, interface

cdef struct Packet:
    int64_t time_us
    uint64_t src_hi, src_lo, dst_hi, dst_lo, src_mac, dst_mac
    uint32_t frame, length, payload, sequence, acknowledged
    uint16_t src_port, dst_port, window, segment_size, headers_end
    uint8_t protocol, flags, header, kind, hint, icmp_type, icmp_code, quoted_protocol
    uint16_t ident, interface, checksum
    uint8_t hops, tunnel, cut, lead

cdef struct Key:
    uint64_t src_hi, src_lo, dst_hi, dst_lo
    uint16_t src_port, dst_port
    uint8_t protocol, tunnel

cdef struct Spread:  # of a series whose length is kept elsewhere
    double total, squares, least, most

cdef struct Side:
    Spread length, gap
    int64_t last_us
    uint32_t packets, data_packets, rst, fin

cdef struct Volume:
    uint64_t bytes[2]
    uint32_t packets[2]

cdef struct Stats:  # everything that starts again with each flow
    int64_t start_us, last_us, scored_us
    uint16_t hints
    uint16_t segment_size[2]
    uint8_t teardown, marks, told_marks, first_flags, first_side, icmp_type, icmp_code, stray
    uint8_t grown  # since its last snapshot was due
    uint32_t syn, expected_ack
    uint32_t requests, denials, welcomes  # from hints
    uint32_t told_requests, told_denials, told_welcomes
    Side side[2]  # forward, backward
    Volume told, scored  # how much the context, and the last snapshot, already hold

cdef struct SideDetail:
    uint64_t header_bytes
    int64_t run_start_us, run_last_us, run_bytes, bulk_bytes, bulk_us
    uint32_t psh, urg, repeats, run_packets, bulks, bulk_packets
    uint16_t first_window, last_window
    uint8_t least_header

cdef struct Detail:  # sums for CICFlowMeter's other columns, kept after the Flow if any is wanted
    int64_t active_start_us
    uint32_t ack, ece, cwr, subflows, idles, actives, first_payload
    Spread gap, active, idle
    SideDetail side[2]

cdef struct Totals:  # whole packets as captured, forward and backward; detection keeps them after the Flow
    uint64_t bytes[2]  # these two count from the flow's last FlowEnd
    uint64_t packets[2]
    uint64_t unscored_bytes[2]  # from its last row
    uint64_t dst_mac
    int64_t last_us

cdef struct Flow:  # six cache lines
    Key key  # source first
    uint8_t stage, turned, continued, ip_protocol
    uint16_t interface
    float weight  # flows that this one stands for; 0 if it is counted but not scored
    uint64_t serial, src_mac
    int64_t connection_start_us
    Stats stats
    uint8_t padding[8]

cdef struct RowMeta:
    int64_t time_us, start_us
    uint64_t src_hi, src_lo, dst_hi, dst_lo, src_mac, dst_mac, serial
    uint64_t bytes, reply_bytes, wire_bytes, reply_wire_bytes
    uint32_t packets, reply_packets
    float weight
    uint16_t src_port, dst_port, interface
    uint8_t protocol, ip_protocol, icmp_type, icmp_code, marks, turned, tunnel

cdef struct FlowEnd:
    int64_t start_us, last_us
    uint64_t serial, src_hi, src_lo, dst_hi, dst_lo, src_mac, dst_mac
    uint64_t packets, reply_packets, bytes, reply_bytes
    uint16_t src_port, dst_port, interface, hints
    uint8_t protocol, marks, continued, partial, tunnel, first_flags


cdef enum:
    CACHE_LINE = 64

cdef extern from *:
    void prefetch "__builtin_prefetch" (const void* address) noexcept


cdef inline void warm(const void* table, Py_ssize_t size, Py_ssize_t packets) noexcept:
    # Between batches the CPU's cache forgets even a small table. Fetching all of it in order takes
    # less time than waiting for a tenth of its lines one by one.
    cdef Py_ssize_t line
    if packets > size // CACHE_LINE // 8:
        for line in range(size // CACHE_LINE):
            prefetch(<const char*>table + line * CACHE_LINE)

cdef inline uint64_t mix(uint64_t state, uint64_t value) noexcept:
    # Every hash starts from a random state, so that senders cannot aim at one bucket.
    state = (state ^ value) * <uint64_t>0x9E3779B97F4A7C15
    state = (state ^ (state >> 32)) * <uint64_t>0xD6E8FEB86659FD93
    return state ^ (state >> 32)

cdef inline int64_t big16(const uint8_t* start) noexcept:
    return <uint16_t>(start[0] << 8 | start[1])

cdef inline int64_t big32(const uint8_t* start) noexcept:
    return <uint32_t>start[0] << 24 | <uint32_t>start[1] << 16 | <uint32_t>start[2] << 8 | start[3]

cdef inline double ratio(double part, double whole) noexcept:
    return part / whole if whole != 0 else 0
