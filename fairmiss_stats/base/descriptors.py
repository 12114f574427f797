"""This process's own hold on a file.

A POSIX lock belongs to the process: it does not keep two connections apart, and closing any descriptor of the file
releases it. Windows locks belong to a handle, and have neither fault.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":

    def descriptors_of(path: Path) -> dict[int, bool]:
        return {}

else:
    import fcntl

    def descriptors_of(path: Path) -> dict[int, bool]:
        """For each descriptor that this process has of the file, whether it can write."""
        held = {}
        for descriptor in (int(entry.name) for entry in Path("/dev/fd").iterdir()):
            with suppress(OSError):  # closed since it was listed
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    held[descriptor] = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        return held


def first_bytes(path: Path, count: int) -> bytes:
    """Read without releasing a lock that this process holds on the file."""
    for descriptor in descriptors_of(path):
        return os.pread(descriptor, count, 0)
    with path.open("rb") as file:
        return file.read(count)
