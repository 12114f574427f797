"""How the imputers' inner loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled on first use, which takes seconds, and kept on disk for later processes."""
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    # numba raises when it may write to neither the install nor the home folder. Each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher
