"""Recognises logins, requests and refusals by the first bytes of a TCP payload. Compiled.

Ports say little, as services move. Only the kind of message is kept, never its content.
"""

from __future__ import annotations

from typing import Any

from cython.cimports.edgeward.decode.spans import Span, u8
from cython.cimports.edgeward.net.records import (
    DENIAL,
    IRC,
    LOGIN,
    MQTT,
    NO_HINT,
    PARTIAL,
    POST,
    REQUEST,
    SSH,
    TLS,
    WELCOME,
)

# By a payload's first byte, whether `payload_hint` could find anything. Most need no second look.
HINTED = [byte in b"\x16\x10\x20\xffGHNPSU25L\r\n" for byte in range(256)]


def reads(data: Span, at: int, text: bytes) -> bool:
    i = 0
    while text[i]:
        if u8(data, at + i) != text[i]:
            return False
        i += 1
    return True


def payload_hint(data: Span, size: int) -> Any:
    """`data` is what was captured of the payload's `size` bytes."""
    if data.size < 3:
        return NO_HINT
    first = u8(data, 0)
    second = u8(data, 1)
    if first == 0x16:  # a handshake record
        return TLS if second == 3 else NO_HINT
    if first == 0x10:  # CONNECT, whose length takes one or two bytes
        named = reads(data, 4, b"MQ") or reads(data, 5, b"MQ")
        return MQTT if named else NO_HINT
    if first == 0x20 and 4 <= size == second + 2 and data.size >= 4 and u8(data, 2) <= 1:  # CONNACK
        code = u8(data, 3)
        return WELCOME if code == 0 else DENIAL if code in (4, 5, 0x86, 0x87) else NO_HINT
    if first == 0xFF:  # telnet's option bargaining
        return LOGIN if 0xFB <= second <= 0xFE and u8(data, 2) < 50 and size < 200 else NO_HINT
    if reads(data, 0, b"GET ") or reads(data, 0, b"HEAD "):
        # A long request may simply go on in the next segment.
        cut = data.size == size < 500 and not reads(data, size - 4, b"\r\n\r\n")
        return PARTIAL if cut else REQUEST
    if reads(data, 0, b"POST ") or reads(data, 0, b"PUT "):
        return POST
    if reads(data, 0, b"HTTP/1."):
        if reads(data, 9, b"401"):
            return DENIAL
        return WELCOME if reads(data, 9, b"2") else NO_HINT
    if reads(data, 0, b"SSH-"):
        return SSH
    if reads(data, 0, b"NICK ") or reads(data, 0, b"PONG "):
        return IRC
    if reads(data, 0, b"USER ") or reads(data, 0, b"PASS "):
        return LOGIN
    if reads(data, 0, b"230 ") or reads(data, 0, b"230-"):
        return WELCOME
    if reads(data, 0, b"530 ") or reads(data, 0, b"535 "):  # FTP, SMTP
        return DENIAL
    at = 0
    while size < 200 and u8(data, at) in (10, 13):
        at += 1
    return DENIAL if reads(data, at, b"Login incorrect") else NO_HINT
