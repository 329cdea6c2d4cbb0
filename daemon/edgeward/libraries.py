"""Gives back the pages of library code that only starting, or loading a model, has touched."""

import ctypes
import mmap
import re
from pathlib import Path

# Read-only parts of shared libraries in which nothing was ever written, as relocation does.
UNTOUCHED = re.compile(
    rb"^(\w+)-(\w+) r-[x-]p .*\.so[.\d]*\n(?:[^A].*\n)*Anonymous: +0 kB", re.MULTILINE
)


class LibraryPages:
    """Make it before any thread starts: a library that is half loaded has not been written yet."""

    def __init__(self) -> None:
        mappings = UNTOUCHED.findall(Path("/proc/self/smaps").read_bytes())
        self._ranges = [(int(start, 16), int(end, 16)) for start, end in mappings]
        self._madvise = ctypes.CDLL(None).madvise
        self._madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)

    def release(self) -> None:
        """Those that are still in use come back from the file's cache as they are touched."""
        for start, end in self._ranges:
            self._madvise(start, end - start, mmap.MADV_DONTNEED)
