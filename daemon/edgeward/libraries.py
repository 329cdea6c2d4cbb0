"""Gives back the libraries' pages that only starting, or loading a model, has touched."""

import ctypes
import mmap
import re
from pathlib import Path

# Read-only parts of shared libraries in which nothing was ever written, as relocation does.
UNTOUCHED = re.compile(
    rb"^(\w+)-(\w+) r-[x-]p .*\.so[.\d]*\n(?:[^A].*\n)*Anonymous: +0 kB", re.MULTILINE
)
M_ARENA_MAX = -8  # mallopt(3)


class LibraryPages:
    """Make it before any thread starts: a library that is half loaded has not been written yet."""

    def __init__(self) -> None:
        mappings = UNTOUCHED.findall(Path("/proc/self/smaps").read_bytes())
        self._ranges = [(int(start, 16), int(end, 16)) for start, end in mappings]
        self._libc = ctypes.CDLL(None)
        self._libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
        # Threads take turns under Python's lock, so heaps of their own would only hoard memory.
        self._libc.mallopt(M_ARENA_MAX, 1)

    def release(self) -> None:
        """Those that are still in use come back from the file's cache as they are touched."""
        self._libc.malloc_trim(0)
        for start, end in self._ranges:
            self._libc.madvise(start, end - start, mmap.MADV_DONTNEED)
