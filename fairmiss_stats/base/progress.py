"""A progress bar on standard error, shown only on a terminal and only for long work."""

from collections.abc import Iterable

from tqdm import tqdm


def progress[T](steps: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    return tqdm(steps, desc=label, total=total, delay=1.0, leave=False, disable=None)
