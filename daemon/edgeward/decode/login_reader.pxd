cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from edgeward.decode.login_session cimport Login, Session
from edgeward.decode.spans cimport Span
from edgeward.net.key_table cimport KeyTable
from edgeward.net.records cimport Frame, Packet

cdef enum:
    SESSIONS = 2048
    PORT_PAIRS = 16384
    SERVERS = 4096
    SILENT_US = 150000000  # longer than OpenSSH waits for a login
    SWEEP_EVERY_US = 10000000
    PROVED_US = 600000000


@cython.final
cdef class LoginReader:
    cdef Span data, frames  # of the batch that is being read
    cdef KeyTable table
    cdef Session sessions[<int>SESSIONS]
    cdef uint16_t watched[<int>PORT_PAIRS]
    cdef uint32_t servers[<int>SERVERS]
    cdef object records, no_records
    cdef Login[::1] out
    cdef Py_ssize_t count
    cdef int64_t swept_us, open
    cdef uint64_t seed

    @cython.locals(at=Py_ssize_t, slot=Py_ssize_t, packet='Packet*', server=uint64_t)
    cdef int run(self, Span rows) except -1
    @cython.locals(watched=int, accepts=int, secured=int, hinted=int, wordy=int)
    cdef inline int concerns(self, Packet* packet) noexcept
    cdef inline uint64_t end_key(self, uint64_t hi, uint64_t lo, uint64_t port) noexcept
    cdef inline uint64_t key(self, Packet* packet) noexcept
    @cython.locals(frame='Frame*', at=Py_ssize_t)
    cdef Span payload_of(self, Packet* packet) noexcept
    @cython.locals(service=int, slot=Py_ssize_t, from_server=bint, source=uint64_t, target=uint64_t, secured=bint)
    cdef Py_ssize_t begin(self, Packet* packet) except -2
    @cython.locals(side=int, ahead=int32_t, size=int64_t, behind=uint32_t, anew=bint, forged=bint)
    cdef int follow(self, Py_ssize_t slot, Packet* packet) except -1
    @cython.locals(ssh=bint)
    cdef int take(self, Session* session, int side, Span data, int64_t size) except -1
    cdef int tell(self, Session* session, int outcome) except -1
    cdef int close(self, Py_ssize_t slot) except -1
    cdef int forget(self, Session* session) except -1
    @cython.locals(slot=Py_ssize_t)
    cdef int sweep(self, int64_t now_us) except -1
