"""The parser of DNS and LLMNR (RFC 1035, RFC 4795), and of the names in them. Compiled."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.edgeward.decode.dns import (
    AAAA,
    CNAME,
    HEADER,
    IS_RESPONSE,
    MAX_ALIASES,
    MAX_ANSWERS,
    MAX_POINTERS,
    MAX_QUESTIONS,
    A,
    Resource,
)
from cython.cimports.edgeward.decode.name_writer import (
    ADDRESS,
    CUT_SHORT,
    DONE,
    INVALID,
    MALFORMED,
    MAX_TEXT,
    MORE,
    OVER_LIMIT,
    QUESTION,
    RESPONSE,
    Name,
    NameWriter,
)
from cython.cimports.edgeward.decode.spans import Span, holds, lower, part, u8, u16, u32


def is_lookup(message: Span) -> Any:
    """Whether a datagram on some other port is DNS: one whole question of the Internet class."""
    if u16(message, 4) != 1 or u8(message, 6) or u8(message, 8) or u8(message, 10):
        return False
    end = name_end(message, HEADER)
    return end > HEADER + 2 and u16(message, end + 2) == 1


def label_at(message: Span, at: int) -> Any:
    """Where compression pointers lead from `at`, in a name that `name_end` has accepted."""
    for _ in range(MAX_POINTERS):
        if u8(message, at) < 0xC0:
            break
        at = u16(message, at) & 0x3FFF
    return at


def name_end(message: Span, at: int) -> Any:
    """Checks the whole name at `at`, and gives the offset after it, or MORE or INVALID."""
    end = size = pointers = 0
    while holds(message, at, 1):
        length = u8(message, at)
        if not length:
            return end or at + 1
        if length >= 0xC0:
            if not holds(message, at, 2):
                break
            pointers += 1
            end = end or at + 2
            at = u16(message, at) & 0x3FFF
        else:
            size += length + 1
            at += length + 1
        if 63 < length < 0xC0 or size >= MAX_TEXT or pointers > MAX_POINTERS:
            return INVALID
    return MORE


def name_digest(message: Span, at: int) -> Any:
    """FNV-1a of a checked name, to compare it with others of the same message."""
    digest = 1
    at = label_at(message, at)
    while u8(message, at):
        end = at + 1 + u8(message, at)
        for i in range(at, end):
            digest = (digest ^ lower(u8(message, i))) * cython.cast(cython.ulonglong, 0x100000001B3)
        at = label_at(message, end)
    return digest


def append_name(out: NameWriter, record: Name, message: Span, at: int) -> None:
    """Writes a checked name, without the final dot."""
    at = label_at(message, at)
    while u8(message, at):
        out.append_label(record, part(message, at + 1, u8(message, at)))
        at = label_at(message, at + 1 + u8(message, at))


def resource_at(message: Span, at: int) -> Resource:
    fixed = name_end(message, at)
    found = Resource(at, u16(message, fixed), u32(message, fixed + 4), fixed + 10, 0, fixed)
    if fixed > MORE:
        found.size = u16(message, fixed + 8)
        found.end = found.data + found.size if holds(message, found.data, found.size) else MORE
    return found


def is_address(resource: Resource) -> Any:
    return (resource.type == A and resource.size == 4) or (
        resource.type == AAAA and resource.size == 16
    )


def read_question(out: NameWriter, message: Span, at: int) -> Any:
    """Gives the offset after it, or MORE or INVALID."""
    end = name_end(message, at)
    if end <= MORE or not holds(message, end, 4):
        return min(end, MORE)
    record = out.add(RESPONSE if u16(message, 2) & IS_RESPONSE else QUESTION)
    record.type = u16(message, end)
    append_name(out, record, message, at)
    return end + 4


def read_dns(out: NameWriter, message: Span) -> Any:
    if message.size < HEADER:
        return MORE
    questions = u16(message, 4)
    if questions > MAX_QUESTIONS:
        return INVALID
    out.shared.transaction = u16(message, 0)
    out.shared.flags = u16(message, 2)
    first = out.count
    at = cython.cast(cython.longlong, HEADER)
    for _ in range(questions):
        at = read_question(out, message, at)
        if at <= MORE:
            return at
    if out.count == first or not out.shared.flags & IS_RESPONSE:
        return DONE
    return read_answers(out, message, at, out.records + first)


def read_answers(out: NameWriter, message: Span, at: int, response: Name) -> Any:
    """Only the addresses that a client would take: those at the end of its chain of aliases."""
    answers = cython.declare(Resource[100])
    owners = cython.declare(cython.ulonglong[100])
    response.number = u16(message, 6)
    out.drops[OVER_LIMIT] += response.number > MAX_ANSWERS
    count, outcome = 0, DONE
    digested = cython.cast(cython.longlong, HEADER)
    digest = asked = wanted = name_digest(message, HEADER) if response.number else 0
    while count < min(response.number, MAX_ANSWERS):
        answer = resource_at(message, at)
        at = answer.end
        if at <= MORE:
            outcome = at
            break
        response.ttl_s = min(response.ttl_s, answer.ttl_s) if count else answer.ttl_s
        response.answer_size += answer.size
        answers[count] = answer
        # Owners are nearly always pointers to the question, or to the one before.
        start = label_at(message, answer.owner)
        if start != digested:
            digested, digest = start, name_digest(message, start)
        owners[count] = digest
        count += 1

    for _ in range(MAX_ALIASES):
        for i in range(count):
            alias = answers[i].type == CNAME and owners[i] == wanted
            if alias and name_end(message, answers[i].data) > MORE:
                wanted = name_digest(message, answers[i].data)
                break
        else:
            break
    for i in range(count):
        if is_address(answers[i]) and owners[i] in (wanted, asked):
            record = out.add_address(ADDRESS, part(message, answers[i].data, answers[i].size))
            record.type, record.ttl_s = answers[i].type, answers[i].ttl_s
            record.text_at, record.text_size = response.text_at, response.text_size
    return outcome


def read_dns_stream(out: NameWriter, stream: Span, room: int) -> Any:
    """DNS over TCP. Of a message that would end past `room`, the start is read."""
    at = 0
    while holds(stream, at, 2):
        size = u16(stream, at)
        message = part(stream, at + 2, size)
        if size < HEADER or u16(message, 4) > MAX_QUESTIONS:
            return INVALID
        if message.size < size and (2 + size <= room or message.size < min(512, room - at - 2)):
            break
        out.shared.size = size
        if read_dns(out, message) != DONE:
            out.drops[CUT_SHORT if message.size < size else MALFORMED] += 1
        at += 2 + size
    return at
