"""The kernel filter that picks our interfaces, applies the user's expression and cuts frames."""

import ctypes
import re
import socket
import struct
from collections.abc import Sequence
from functools import cache

from edgeward.capture.interfaces import Interface
from edgeward.capture.links import ETHERNET
from edgeward.errors import UserError

Instruction = tuple[int, int, int, int]

# Headers and the start of a payload are all that is read, and lengths come from the headers.
SNAP_BYTES = 512
LOAD_WORD, JUMP, JUMP_IF_EQUAL, RETURN = 0x20, 0x05, 0x15, 0x06
INTERFACE_NUMBER = 0xFFFFF000 + 8  # SKF_AD_OFF + SKF_AD_IFINDEX
SO_ATTACH_FILTER = 26
DLT_RAW = 12  # libpcap's number for what files call link type 101


@cache
def compile_expression(expression: str, link_type: int) -> tuple[Instruction, ...]:
    if not expression:
        return ((RETURN, 0, 0, SNAP_BYTES),)
    if re.search(r"\bvlan\b", expression):
        raise UserError(
            "the capture filter cannot test `vlan`, as the kernel removes the tag first; "
            "watch the VLAN's own interface instead"
        )
    from scapy.arch.common import compile_filter
    from scapy.error import Scapy_Exception

    try:
        program = compile_filter(
            expression, linktype=ETHERNET if link_type == ETHERNET else DLT_RAW
        )
    except ImportError as error:
        raise UserError("a capture filter needs libpcap: apt install libpcap0.8") from error
    except Scapy_Exception as error:
        raise UserError(f"the capture filter {expression!r} is not a tcpdump expression") from error
    return tuple(
        (i.code, i.jt, i.jf, SNAP_BYTES if i.code == RETURN and i.k else i.k & 0xFFFFFFFF)
        for i in program.bf_insns[: program.bf_len]
    )


def attach_filter(tap: socket.socket, interfaces: Sequence[Interface], expression: str) -> None:
    program: list[Instruction] = []
    for interface in interfaces:
        body = compile_expression(expression, interface.link_type)
        program += [
            (LOAD_WORD, 0, 0, INTERFACE_NUMBER),
            (JUMP_IF_EQUAL, 1, 0, interface.number),
            (JUMP, 0, 0, len(body)),
            *body,
        ]
    program.append((RETURN, 0, 0, 0))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in program))
    try:
        tap.setsockopt(
            socket.SOL_SOCKET,
            SO_ATTACH_FILTER,
            struct.pack("HP", len(program), ctypes.addressof(code)),
        )
    except OSError as error:
        raise UserError(f"the kernel refused the capture filter: {error.strerror}") from error
