"""How a run on the CPU holds memory: what one step frees is kept for the next, and little else is."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_MMAP_THRESHOLD = -3

_NEVER = -1
_DEFAULT_MMAP_MAX = 65536
_SETTLED_MMAP_THRESHOLD = 32 << 20  # glibc raises its own this far once large blocks are freed, and trims at twice that

_CACHED_KERNELS = "128"  # several steps' worth


def limit_kernel_caches() -> None:
    """oneDNN and torch keep the code for 1,024 shapes of product. That takes gigabytes, and few shapes come again.

    Each reads its variable when it is first used, so this must come before any model runs.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, _CACHED_KERNELS)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Stops glibc from handing freed memory back to the system, until the block ends.

    Every step frees its states and gradients. The next would get them back as new pages, with a fault for each.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, _NEVER)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, _DEFAULT_MMAP_MAX)
        libc.mallopt(_M_MMAP_THRESHOLD, _SETTLED_MMAP_THRESHOLD)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _SETTLED_MMAP_THRESHOLD)
        libc.malloc_trim(0)
