cimport cython
from libc.stdint cimport int64_t
from posix.time cimport clock_gettime, timespec
from posix.types cimport clockid_t

cdef enum:
    # Reading a CPU clock is a system call, ten times dearer than the wall clock. So a stretch
    # shorter than this, in a stage that never sleeps, is timed by the wall clock. If it was
    # preempted after all, the excess comes off the next stretch that is timed by the CPU clock.
    SHORT_NS = 500000


cdef inline int64_t read_ns(clockid_t clock) noexcept:
    cdef timespec now
    clock_gettime(clock, &now)
    return <int64_t>now.tv_sec * 1000000000 + now.tv_nsec


@cython.final
cdef class ThreadStages:
    cdef object clock_id
    cdef readonly dict shown_ns
    cdef int64_t[::1] spent_ns
    cdef int64_t mark_ns, start_ns, booked_ns
    cdef Py_ssize_t stage

    @cython.locals(now_ns=int64_t, took_ns=int64_t)
    cdef inline int enter(self, Py_ssize_t stage) except -1
    @cython.locals(number=Py_ssize_t)
    cpdef bint show(self) except -1


cdef dict NUMBERS

@cython.final
cdef class StageClock:
    cdef object _process_seconds, _local, _lock
    cdef double _start_s, _overhead_s
    cdef dict _ended_ns
    cdef list _threads

    @cython.locals(thread=ThreadStages)
    cpdef enter(self, str stage)
