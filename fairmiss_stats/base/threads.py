"""Independent steps on threads. Each step runs single-threaded, so its result does not depend on the core count."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from fairmiss_stats.base.progress import progress

_MOST_THREADS = 8
_NAME = "fairmiss"


@cache
def _controller(_scipy_loaded: bool) -> ThreadpoolController:
    """Finding the loaded libraries is slow, so it is done again only once SciPy has brought a BLAS of its own."""
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are too small to gain from more, and on a busy machine BLAS threads stall each other."""
    with _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


def thread_map[T, U](step: Callable[[T], U], items: Sequence[T], label: str) -> list[U]:
    if threading.current_thread().name.startswith(_NAME):
        return [step(item) for item in items]
    # joblib and Dask set this variable in their workers, so a study's workers do not oversubscribe.
    allowed = int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or os.cpu_count() or 1)
    with one_blas_thread():
        if len(items) <= 1:
            # On the caller's thread, which is the only one that may call a model written in R.
            return [step(item) for item in items]
        pool = ThreadPoolExecutor(max(1, min(allowed, _MOST_THREADS)), thread_name_prefix=_NAME)
        try:
            return [_result(future) for future in progress([pool.submit(step, item) for item in items], label)]
        finally:
            pool.shutdown(cancel_futures=True)


def _result[U](future: Future[U]) -> U:
    # Under RStudio a step that prints needs the main thread, which serves it only between waits.
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
