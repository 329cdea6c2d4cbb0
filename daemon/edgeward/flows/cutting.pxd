# CICFlowMeter's rules for which flow a packet belongs to, and for where a flow ends.
# They run for every packet, so they are inline.

from edgeward.flows.table cimport WRITTEN
from edgeward.net.records cimport (
    ACK, FIN, FLOW_TIMEOUT, ICMP, ICMPV6, IGMP, ONE_FIN, OPEN, POST, REQUEST, RST, SCTP, SHUT, STRAY,
    SYN, TCP, TWO_FINS, UDP, WHOLE, Flow, Key, Packet, Stats,
)

cdef enum:
    SAME_FLOW
    CONTINUATION  # the same connection, in a new row
    FRESH_FLOW

cdef struct Rules:
    bint legacy  # the dialect of the published CIC data sets
    # Two departures from CICFlowMeter:
    bint sender_is_source  # even of a SYN-ACK or a ping that follows a reply; see also `client_speaks`
    bint portless_payload  # ICMP and the like keep their size


cdef inline void read_key(Rules* rules, Packet* packet, Key* key) noexcept:
    cdef int protocol = packet.protocol
    if rules.legacy and protocol == ICMP and packet.quoted_protocol:
        protocol = packet.quoted_protocol
    elif packet.kind == STRAY or (
        protocol not in (TCP, UDP) and (rules.legacy or protocol not in (ICMP, ICMPV6, IGMP, SCTP))
    ):
        protocol = 0
    cdef bint ported = protocol in (TCP, UDP, SCTP)
    key.src_hi = packet.src_hi
    key.src_lo = packet.src_lo
    key.dst_hi = packet.dst_hi
    key.dst_lo = packet.dst_lo
    key.src_port = packet.src_port if ported else 0
    key.dst_port = packet.dst_port if ported else 0
    key.protocol = protocol
    key.tunnel = packet.tunnel

cdef inline void blank_portless(Rules* rules, Packet* packet, Key* key) noexcept:
    if key.protocol not in (TCP, UDP, SCTP):
        packet.window = packet.header = packet.flags = packet.hint = 0
        if not rules.portless_payload:
            packet.payload = 0

cdef inline bint client_speaks(Flow* flow, Packet* packet) noexcept:
    # A connection that was already open may have been first seen from its server. The client's
    # first data turns it round. Ports alone would not do, as a forged ACK has any that it likes.
    cdef int server = flow.key.src_port, client = flow.key.dst_port
    if flow.stats.side[1].data_packets or not packet.payload or packet.src_port == server:
        return False
    if flow.stats.first_flags & (SYN | ACK) != ACK or flow.continued or packet.flags & RST:
        return False
    return packet.hint in (REQUEST, POST) or server < 32768 <= client or server < 1024 <= client

cdef inline int boundary(Rules* rules, Flow* flow, Packet* packet) noexcept:
    cdef Stats* stats = &flow.stats
    cdef int protocol = flow.key.protocol
    cdef int echo
    # A late SYN-ACK would make the victim of a flood the source of a flow.
    if stats.teardown == SHUT and packet.flags & SYN:
        if not (rules.sender_is_source and packet.flags & ACK):
            return FRESH_FLOW
    if packet.time_us - stats.start_us > FLOW_TIMEOUT or flow.stage == WRITTEN:
        if rules.legacy or protocol == TCP:
            return CONTINUATION
        if protocol == UDP and packet.time_us - stats.last_us <= FLOW_TIMEOUT:
            return CONTINUATION
        return FRESH_FLOW
    if protocol in (ICMP, ICMPV6) and packet.kind == WHOLE:
        if packet.icmp_type != stats.icmp_type and packet.icmp_code != stats.icmp_code:
            return FRESH_FLOW
        echo = 8 if protocol == ICMP else 128
        if rules.sender_is_source and packet.icmp_type == echo and stats.icmp_type != echo:
            return FRESH_FLOW
    elif rules.sender_is_source and client_speaks(flow, packet):
        return FRESH_FLOW
    return SAME_FLOW

cdef inline bint opens_backward(Rules* rules, Packet* packet) noexcept:
    # Whether the first packet of a fresh flow is taken for its responder's.
    return packet.flags & (SYN | ACK) == SYN | ACK and not (rules.legacy or rules.sender_is_source)

cdef inline bint ends_at_once(Rules* rules, Packet* packet) noexcept:
    return rules.legacy and packet.flags & FIN

cdef inline void tear_down(Rules* rules, Stats* stats, Packet* packet) noexcept:
    if rules.legacy:
        return
    if packet.flags & FIN:
        if stats.teardown == OPEN:
            stats.teardown = ONE_FIN
        elif stats.teardown == ONE_FIN and stats.side[0].fin and stats.side[1].fin:
            stats.teardown = TWO_FINS
    elif packet.flags & RST or (packet.flags & ACK and stats.teardown == TWO_FINS):
        stats.teardown = SHUT

cdef inline bint gives_row(Rules* rules, Stats* stats) noexcept:
    return not rules.legacy or stats.side[0].packets + stats.side[1].packets > 1
