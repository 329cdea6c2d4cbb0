cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t

from edgeward.decode.spans cimport Span

cpdef enum:  # what a suffix is; also Split.marks
    PUBLIC = 1  # anyone can register a name under it
    RENTED = 2  # a company hands out the names under it, as with github.io
    WILDCARD = 4  # each name under it is a suffix too
    HOSTS = 8  # these two are the lists of known_domains.py
    DATABASE = 16
    LISTED = 32  # it, or a longer suffix that ends in it, has a rule
    MARKS = 63

cdef enum:
    SLOTS = 32768  # about three for each rule


cdef struct Split:  # of a.b.example.co.uk
    Span host  # a.b
    Span domain  # example.co.uk
    Span label  # example
    uint64_t digest  # of the domain
    int marks  # neither PUBLIC nor RENTED if its suffix is unknown, as with .lan


@cython.final
cdef class Suffixes:
    cdef uint32_t[::1] slots
    cdef uint64_t seed

    @cython.locals(digest=uint64_t, at=int64_t, text=Span)
    cdef int add(self, bytes rule, int marks) except -1
    @cython.locals(at=uint64_t, tag=uint32_t)
    cdef uint32_t* slot(self, uint64_t digest) except NULL
    @cython.locals(
        found=Split, digest=uint64_t, at=int64_t, end=int64_t, marks=int, above=int, kind=int,
        service=int, wanted=bint,
    )
    cdef Split split(self, Span name) except *
