"""Follows the TCP connections on which someone logs in, until the outcome is known. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.login_reader import (
    PORT_PAIRS,
    PROVED_US,
    SERVERS,
    SESSIONS,
    SILENT_US,
    SWEEP_EVERY_US,
)
from cython.cimports.edgeward.decode.login_session import (
    FAILED,
    HTTP_LOGIN,
    MQTT_LOGIN,
    NO_SERVICE,
    READ,
    SERVED,
    SSH_LOGIN,
    TELNET_LOGIN,
    UNDECIDED,
    Session,
)
from cython.cimports.edgeward.decode.name_rows import memory_of
from cython.cimports.edgeward.decode.plain_login import (
    IDLE,
    plain_reply,
    plain_request,
    plain_service,
)
from cython.cimports.edgeward.decode.spans import Span, holds, part, rest, span, u8
from cython.cimports.edgeward.decode.ssh_login import ssh_end, ssh_reply, ssh_request
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import (
    ACK,
    DENIAL,
    FIN,
    MQTT,
    PSH,
    RST,
    SSH,
    SYN,
    TCP,
    TLS,
    WHOLE,
    Frame,
    Packet,
    mix,
)
from cython.cimports.libc.string import memset
from numpy.typing import NDArray

from edgeward.capture.batch import Batch
from edgeward.decode.logins import LOGIN
from edgeward.net.packets import PACKET

FRAME_BYTES = cython.declare(cython.longlong, cython.sizeof(Frame))
PACKET_BYTES = cython.declare(cython.longlong, cython.sizeof(Packet))


class LoginReader:
    """A packet of any other connection is dismissed by its ports, or by its first three bytes."""

    def __init__(self) -> None:
        self.sessions: Any
        self.watched: Any  # how many sessions have each pair of ports
        self.servers: Any  # ends that lately sent a SYN-ACK
        self.table = KeyTable(SESSIONS)
        self.records = np.zeros(256, LOGIN)
        self.out: Any = self.records
        self.no_records = self.records[:0]
        self.seed = int.from_bytes(os.urandom(8))
        self.count = self.open = self.swept_us = 0

    def read(self, batch: Batch | None, packets: NDArray[np.void]) -> NDArray[np.void]:
        """Rows of LOGIN, valid until the next call. Without `batch`, only SSH can be followed."""
        if packets.dtype is not PACKET and packets.dtype != PACKET:
            raise TypeError("logins are read from packet records")
        self.data: Any = span(cython.NULL, 0) if batch is None else memory_of(batch.data)
        self.frames: Any = span(cython.NULL, 0) if batch is None else memory_of(batch.frames)
        self.count = 0
        self.run(memory_of(packets))
        return self.records[: self.count] if self.count else self.no_records

    def evictions(self) -> int:
        return int(self.table.evictions)

    def run(self, rows: Span) -> int:
        for at in range(rows.size // PACKET_BYTES):
            packet = cython.cast(cython.pointer(Packet), rows.start) + at
            if self.open and packet.time_us - self.swept_us > SWEEP_EVERY_US:
                self.sweep(packet.time_us)
            if not self.concerns(packet):
                continue
            if packet.flags & SYN and packet.flags & ACK:
                server = self.end_key(packet.src_hi, packet.src_lo, packet.src_port)
                self.servers[server % SERVERS] = server >> 32
            elif not packet.payload and not packet.flags & (FIN | RST):
                continue
            slot = -1
            if self.open and self.watched[(packet.src_port ^ packet.dst_port) % PORT_PAIRS]:
                slot = self.table.find(self.key(packet))
            # A full segment without PSH is the middle of a transfer.
            if slot < 0 and packet.payload and (packet.payload < 1200 or packet.flags & PSH):
                slot = self.begin(packet)
            if slot >= 0:
                self.follow(slot, packet)
        return 0

    def concerns(self, packet: Packet) -> Any:
        """A first sieve with no branch, as the kind of each packet cannot be predicted."""
        watched = self.open and self.watched[(packet.src_port ^ packet.dst_port) % PORT_PAIRS]
        accepts = packet.flags & (SYN | ACK) == SYN | ACK
        secured = (packet.src_port == 443) + (packet.dst_port == 443)
        hinted = (packet.hint != 0) * (packet.hint != TLS)
        wordy = (packet.lead >= ord("A")) * (not secured)
        return (
            (watched + accepts + hinted + wordy) * (packet.protocol == TCP) * (packet.kind == WHOLE)
        )

    def end_key(self, hi: int, lo: int, port: int) -> Any:
        return mix(mix(self.seed + (port << 48), hi), lo)

    def key(self, packet: Packet) -> Any:
        """The same in both directions."""
        source = self.end_key(packet.src_hi, packet.src_lo, packet.src_port)
        return source + self.end_key(packet.dst_hi, packet.dst_lo, packet.dst_port) + packet.tunnel

    def payload_of(self, packet: Packet) -> Span:
        at = packet.frame * FRAME_BYTES
        if not holds(self.frames, at, FRAME_BYTES):
            return span(cython.NULL, 0)
        frame = cython.cast(cython.pointer(Frame), self.frames.start + at)
        captured = part(self.data, frame.offset, frame.captured)
        return part(captured, packet.headers_end, packet.payload)

    def begin(self, packet: Packet) -> Any:
        """The slot of a new session, or -1 if the packet begins no login."""
        secured = packet.src_port == 443 or packet.dst_port == 443
        if packet.hint == TLS or (secured and not packet.hint):
            return -1
        data = self.payload_of(packet)
        from_server = False
        if packet.hint == SSH:
            service = SSH_LOGIN
        elif packet.hint == MQTT:
            service = MQTT_LOGIN
        elif u8(data, 0) == 0xFF and packet.hint:
            service = TELNET_LOGIN
        elif packet.hint == DENIAL and u8(data, 0) == 72:  # HTTP's challenge
            service, from_server = HTTP_LOGIN, True
        else:
            service = plain_service(data)
        if service == NO_SERVICE:
            return -1
        if service in (SSH_LOGIN, TELNET_LOGIN):  # either end may speak first
            source = self.end_key(packet.src_hi, packet.src_lo, packet.src_port)
            target = self.end_key(packet.dst_hi, packet.dst_lo, packet.dst_port)
            from_server = self.servers[source % SERVERS] == source >> 32
            if from_server == (self.servers[target % SERVERS] == target >> 32):
                from_server = packet.src_port < packet.dst_port
        slot = self.table.claim(self.key(packet), packet.time_us)
        session = cython.address(self.sessions[slot])
        self.forget(session)
        login = cython.address(session.login)
        login.src_hi, login.dst_hi = packet.src_hi, packet.dst_hi
        login.src_lo, login.dst_lo = packet.src_lo, packet.dst_lo
        login.src_port, login.dst_port = packet.src_port, packet.dst_port
        if from_server:
            login.src_hi, login.dst_hi = packet.dst_hi, packet.src_hi
            login.src_lo, login.dst_lo = packet.dst_lo, packet.src_lo
            login.src_port, login.dst_port = packet.dst_port, packet.src_port
        login.service, login.interface, login.tunnel = service, packet.interface, packet.tunnel
        session.client_mac = packet.dst_mac if from_server else packet.src_mac
        session.digest = self.seed
        self.watched[(packet.src_port ^ packet.dst_port) % PORT_PAIRS] += 1
        self.open += 1
        return slot

    def follow(self, slot: int, packet: Packet) -> int:
        session = cython.address(self.sessions[slot])
        login = cython.address(session.login)
        login.time_us = packet.time_us
        side = packet.src_port != login.src_port or packet.src_lo != login.src_lo
        if packet.flags & SYN:  # only the server can tell that the ports are being used again
            anew = side and session.heard[1] and session.expected[1] - packet.sequence > 1 << 16
            return self.close(slot) if anew else 0
        ahead = packet.sequence - session.expected[side] if session.heard[side] else 0
        size = packet.payload + min(ahead, 0)  # what was sent before counts once
        if size > 0 and ahead < 1 << 20:
            session.heard[side] = True
            session.expected[side] = packet.sequence + packet.payload
            behind = session.expected[0] - packet.acknowledged
            # One machine that plays both ends proves nothing, nor does the sender of a tunnel.
            forged = packet.tunnel or (packet.src_mac and packet.src_mac == session.client_mac)
            if side and session.heard[0] and behind < 1 << 16 and not forged:
                login.verified = True
            # Forged segments get no answer, so they displace only each other.
            self.table.keep(slot, packet.time_us + (PROVED_US if login.verified else 0))
            data = self.payload_of(packet)
            if ahead > 0:  # a segment was lost or is late, but its size is known
                self.take(session, side, part(data, 0, 0), ahead)
            if not session.over:
                self.take(session, side, rest(data, packet.payload - size), size)
        # A client may close its half and still hear the answer, or feign a reset.
        if session.over or (side and packet.flags & (FIN | RST)):
            return self.close(slot)
        if packet.flags & RST and not ahead and login.service == SSH_LOGIN and not session.asked:
            return self.close(slot)  # nothing is left to answer
        return 0

    def take(self, session: Session, side: int, data: Span, size: int) -> int:
        ssh = session.login.service == SSH_LOGIN
        if side:
            return self.tell(
                session, ssh_reply(session, size) if ssh else plain_reply(session, data)
            )
        if ssh:
            ssh_request(session, data, size)
        else:
            plain_request(session, data, size, self.seed)
        return 0

    def tell(self, session: Session, outcome: int) -> int:
        if outcome == UNDECIDED:
            return 0
        if self.count == len(self.out):
            self.out = self.records = np.concatenate([self.records, self.records], dtype=LOGIN)
        login = cython.address(self.out[self.count])
        self.count += 1
        login[0] = session.login
        login.outcome = outcome
        login.tries = max(login.tries, 1)
        if login.service != SSH_LOGIN:  # another try may follow
            login.credential = session.digest >> 32 | 1
            session.login.repeated |= outcome in (FAILED, SERVED)
            session.stage, session.login.clarity, session.digest = IDLE, READ, self.seed
        return 0

    def close(self, slot: int) -> int:
        session = cython.address(self.sessions[slot])
        if session.login.service == SSH_LOGIN and not session.over:
            self.tell(session, ssh_end(session))
        self.table.release(slot)
        return self.forget(session)

    def forget(self, session: Session) -> int:
        if session.login.service != NO_SERVICE:
            self.watched[(session.login.src_port ^ session.login.dst_port) % PORT_PAIRS] -= 1
            self.open -= 1
        memset(session, 0, cython.sizeof(Session))
        return 0

    def sweep(self, now_us: int) -> int:
        self.swept_us = now_us
        for slot in range(SESSIONS):
            login = cython.address(self.sessions[slot].login)
            if login.service != NO_SERVICE and now_us - login.time_us > SILENT_US:
                login.time_us = now_us
                self.close(slot)
        return 0
