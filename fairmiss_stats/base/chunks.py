"""Many rows, a part at a time, so that what is made from them stays small."""

from collections.abc import Iterator
from typing import Any


def chunk_slices(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def chunked(rows: Any, size: int) -> Iterator[Any]:
    """Of an array or a frame. No rows make one empty chunk, so that the results can always be joined."""
    return (rows[at] for at in chunk_slices(max(rows.shape[0], 1), size))
