"""The three places where tasks run: this process, joblib's workers, and a Dask cluster."""

import os
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

from fairmiss_stats.base.errors import FairmissError

Tasks = Sequence[tuple[Any, str | None]]
"""Each task's argument, and the name of its payload."""

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 300
_received: dict[str, Any] = {}


def run_tasks[R](
    function: Callable[[Any, Any], R],
    tasks: Tasks,
    payloads: Mapping[str, Any],
    *,
    jobs: int,
    scheduler: str | None,
    lost: Callable[[Any], R],
) -> Generator[R]:
    """`function(argument, payload)` of each task, as it ends. `lost(argument)` stands in if it kills Dask's workers."""
    if jobs < 1 and jobs != -1:
        raise FairmissError(f"The number of jobs must be 1 or more, or -1 for all cores, not {jobs}.")
    needed = {name: payloads[name] for _, name in tasks if name is not None}
    if scheduler is not None and tasks:
        yield from _on_dask(function, tasks, needed, scheduler, lost)
    elif (workers := min(_count_workers(jobs), len(tasks))) > 1:
        yield from _on_joblib(function, tasks, needed, workers)
    else:
        yield from (function(argument, None if name is None else needed[name]) for argument, name in tasks)


def _count_workers(jobs: int) -> int:
    from joblib import cpu_count

    return cpu_count() if jobs == -1 else jobs


def _pickled(payload: Any) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(payload)


def _on_joblib[R](
    function: Callable[[Any, Any], R], tasks: Tasks, payloads: Mapping[str, Any], workers: int
) -> Iterator[R]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed, parallel_config

    start = (_pickled(payloads), os.getpid())
    with parallel_config("loky", inner_max_num_threads=1), warnings.catch_warnings():
        # loky replaces a worker that has grown, as one does on a larger data set. No task is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        pool = Parallel(
            workers, return_as="generator_unordered", max_nbytes=None, initializer=_start_worker, initargs=start
        )
        try:
            yield from pool(delayed(_call)(function, argument, name) for argument, name in tasks)
        except BrokenExecutor as error:
            raise FairmissError(
                "A worker process died, perhaps for lack of memory. Run the study again with fewer jobs; "
                "with a store, it resumes where it stopped."
            ) from error


def _start_worker(payloads: bytes, parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # Workers would otherwise outlive a parent that was killed.
    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()
    _received.update(pickle.loads(payloads))


def _call[R](function: Callable[[Any, Any], R], argument: Any, name: str | None) -> R:
    return function(argument, None if name is None else _received[name])


def _on_dask[R](
    function: Callable[[Any, Any], R], tasks: Tasks, payloads: Mapping[str, Any], address: str, lost: Callable[[Any], R]
) -> Iterator[R]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise FairmissError("A scheduler needs Dask. Install it with: pip install 'fairmiss-stats[dask]'") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FairmissError(
            f"No Dask scheduler answered at {address!r} ({error}). Check the address, or run `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise FairmissError(
                f"The scheduler at {address!r} has no workers. Start some with `dask worker`."
            ) from error
        with warnings.catch_warnings():
            # Scattered data dies with its worker. As a task, the scheduler keeps it and can send it again.
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = {name: client.submit(pickle.loads, _pickled(data), pure=False) for name, data in payloads.items()}
        # As bytes, the arguments are neither searched for keys nor rebuilt by Dask.
        arguments = {
            client.submit(_call_pickled, _pickled((function, argument)), name and sent[name], pure=False): argument
            for argument, name in tasks
        }
        for future in as_completed(list(arguments), loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                yield lost(arguments[future])
            except Exception as error:
                raise FairmissError(
                    f"The Dask cluster could not run a task ({type(error).__name__}: {error}). Check that it is up and "
                    "has this version of fairmiss-stats, then run the study again; with a store, it resumes."
                ) from error
            future.release()


def _call_pickled(call: bytes, payload: Any) -> Any:
    function, argument = pickle.loads(call)
    return function(argument, payload)
