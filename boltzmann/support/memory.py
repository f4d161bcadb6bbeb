"""How much memory this process may use."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

# Used where the system does not report its memory.
_ASSUMED = 2**40
# By controller: where versions 2 and 1 of Linux's control groups keep their limits.
_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


@cache
def memory_limit(root: Path = Path("/")) -> int:
    """Return the computer's memory in bytes, or the limit of a container or job if that is less.

    psutil reports only the computer's, and the libraries that read these files are whole clusters.
    """
    limits = [_ASSUMED]
    if hasattr(os, "sysconf"):
        limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controller, group = line.split(":", 2)
        if controller in _LIMIT_FILES:
            (folder, name), own = _LIMIT_FILES[controller], Path(group.lstrip("/"))
            top = root / "sys/fs/cgroup" / folder
            # A group is also held to the limits of those above it.
            texts = (_text(top / each / name).strip() for each in (own, *own.parents))
            limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
