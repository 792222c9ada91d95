"""Settings for the whole process, which therefore only the command line makes."""

import ctypes
import os
import signal
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def unwind_on_kill() -> None:
    """A plain `kill`, as schedulers send it, then lets writes finish or be removed."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and each tensor then pays for its page faults anew."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)


def keep_kernels() -> None:
    """Training's four crop sizes need more than the 1,024 kernels that oneDNN keeps compiled."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "16384")
