"""Splits a name at its registered domain, quickly enough for every look-up. Compiled."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

import cython
import numpy as np
import publicsuffixlist
from cython.cimports.edgeward.decode.spans import Span, part, rest, span, u8
from cython.cimports.edgeward.detect.domains.suffixes import (
    DATABASE,
    HOSTS,
    LISTED,
    MARKS,
    PUBLIC,
    RENTED,
    SLOTS,
    WILDCARD,
    Split,
)

from edgeward.detect.domains.known_domains import DATABASE_DOMAINS, HOST_DOMAINS, PUBLIC_SUFFIXES

__all__ = ["DATABASE", "HOSTS", "PUBLIC", "RENTED", "Suffixes", "load_suffixes"]

FNV_PRIME = cython.declare(cython.ulonglong, 0x100000001B3)


class Suffixes:
    """The public suffix list and known_domains.py, as digests in 128 kB.

    A digest runs from a name's end, so it passes through that of each of its suffixes. The
    list's few exceptions, and its rules outside ASCII, are left out.
    """

    def __init__(self) -> None:
        self.slots = np.zeros(SLOTS, np.uint32)
        self.seed = int.from_bytes(os.urandom(8))
        public, rented = Path(publicsuffixlist.PSLFILE).read_bytes().split(b"BEGIN PRIVATE DOMAINS")
        for section, kind in ((public, PUBLIC), (rented, RENTED)):
            for line in section.splitlines()[1:]:
                if line.startswith(b"*."):
                    self.add(line[2:], kind | WILDCARD)
                elif line[:1].isalnum() and line.isascii():
                    self.add(line, kind)
        known = (PUBLIC_SUFFIXES, PUBLIC), (HOST_DOMAINS, HOSTS), (DATABASE_DOMAINS, DATABASE)
        for domains, marks in known:
            for domain in domains.split():
                self.add(domain, marks)

    def add(self, rule: bytes, marks: int) -> int:
        text = span(cython.cast(cython.p_uchar, rule), len(rule))
        digest = self.seed
        for at in range(text.size - 1, -1, -1):
            digest = (digest ^ u8(text, at)) * FNV_PRIME
            if not at or u8(text, at - 1) == ord("."):
                self.slot(digest)[0] |= digest >> 32 & ~MARKS | LISTED | (0 if at else marks)
        return 0

    def slot(self, digest: int) -> Any:
        """The one that holds the suffix, or else an empty one."""
        at, tag = digest >> 20, digest >> 32 | MARKS
        while self.slots[at % SLOTS] and self.slots[at % SLOTS] | MARKS != tag:
            at += 1
        return cython.address(self.slots[at % SLOTS])

    def split(self, name: Span) -> Split:
        """A name that is itself a suffix is taken for a domain under the one above."""
        digest, end = self.seed, name.size
        found: Any
        found.host = found.domain = found.label = name
        found.digest = found.marks = 0
        above = kind = service = 0
        wanted = True  # the suffix so far needs another label to be a domain
        for at in range(name.size - 1, -1, -1):
            digest = (digest ^ u8(name, at)) * FNV_PRIME
            if at and u8(name, at - 1) != ord("."):
                continue
            if wanted:
                found.host, found.domain = part(name, 0, at - 1), rest(name, at)
                found.label, found.digest, found.marks = part(name, at, end - at), digest, kind
            marks = self.slot(digest)[0] & MARKS
            service |= marks & (HOSTS | DATABASE)
            wanted = end == name.size or marks & (PUBLIC | RENTED) or above & WILDCARD
            if wanted:
                kind = (above if above & WILDCARD else marks) & (PUBLIC | RENTED)
            elif not marks:
                break
            above, end = marks, at - 1
        found.marks |= service
        return found

    def parts(self, name: bytes) -> tuple[bytes, bytes, int]:
        """For Python: the host's part of the name, the registered domain, and its marks."""
        found = self.split(span(cython.cast(cython.p_uchar, name), len(name)))
        return name[: found.host.size], name[len(name) - found.domain.size :], found.marks


@cache
def load_suffixes() -> Suffixes:
    return Suffixes()
