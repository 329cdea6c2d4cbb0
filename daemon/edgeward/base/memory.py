"""Memory for the tables."""

import mmap
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def table_memory(
    shape: int | tuple[int, ...], dtype: DTypeLike = np.uint8, huge_pages: bool = False
) -> NDArray[Any]:
    """Zeros that start on a page, so that records straddle no more cache lines than they must.

    The kernel backs each page only once it is written, so small jobs stay small. numpy's own zeros
    may come from used memory or in huge pages, and then count in full.
    """
    count = prod(shape) if isinstance(shape, tuple) else shape
    try:
        pages = mmap.mmap(-1, count * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError from None
    with suppress(OSError):  # a kernel may have none
        pages.madvise(mmap.MADV_HUGEPAGE if huge_pages else mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype).reshape(shape)
