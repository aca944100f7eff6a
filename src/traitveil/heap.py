"""Give freed memory back to the system."""

import ctypes
import sys


def return_free_memory() -> None:
    """glibc keeps the room of many small blocks for itself, while a whole matrix needs new pages."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
