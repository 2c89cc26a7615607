"""Work done here or through joblib, with its results handed over as they come."""

import os
import pickle
import platform
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

import cloudpickle
import numpy as np
import psutil
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from repairkit.evaluation.execution.outcome import NOT_RUN
from repairkit.installed import is_installed
from repairkit.threads import one_thread

Key = TypeVar("Key")
#: Some keys, and a function with its arguments. It yields a result for each key in turn.
WorkOrder: TypeAlias = tuple[list[Key], Callable[..., Iterator[Any]], tuple[Any, ...]]
#: A worker hands back what it has finished after this long, so that a kill loses no more.
_CHUNK_SECONDS = 0.25


class Workers:
    """The workers of joblib's active back end, or this process if one worker is all there is."""

    def __init__(self, n_jobs: Any, n_tasks: int) -> None:
        is_whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
        if not (n_jobs is None or (is_whole and n_jobs != 0)):
            raise ValueError(
                f"n_jobs must be None or a whole number other than 0, with -1 for all cores; "
                f"got {n_jobs!r}."
            )
        count = 1 if n_tasks == 1 else effective_n_jobs(n_jobs)
        # A cluster may have no workers yet, and joblib then waits for them.
        self.count, self.are_remote, self._n_jobs = max(count, 1), count != 1, n_jobs

    def run(self, orders: Iterator[WorkOrder[Key]], receive: Callable[[Key, Any], None]) -> None:
        """Pass on each result, or `NOT_RUN`. Orders are drawn only as workers come free."""
        if not self.are_remote:
            for keys, step, arguments in orders:
                for key, result in zip(keys, step(*arguments), strict=True):
                    receive(key, result)
            return
        # A back end that cannot stream its results does one round of orders in each call.
        backend, _ = get_active_backend()
        streams = backend.supports_return_generator
        chunks = Parallel(
            self._n_jobs,
            return_as="generator_unordered" if streams else "list",
            batch_size=1,
            initializer=_start_worker,
            initargs=(platform.node(), os.getpid(), backend.backend_kwargs, _user_source_times()),
        )(delayed(_work)(*order) for order in islice(orders, None if streams else 8 * self.count))
        try:
            for keys, results, failure in chunks:
                for position, key in enumerate(keys):
                    receive(key, results[position] if position < len(results) else NOT_RUN)
                if failure:
                    raise pickle.loads(failure)
        except BaseException as error:
            if streams:  # This stops the workers now, and not when the generator is collected.
                chunks.throw(error)
            raise


def _user_source_times() -> dict[str, float]:
    """Return when each of the user's imported modules was last edited."""
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in sys.modules.copy().items()
    }
    own = (file for name, file in files.items() if isinstance(file, str) and not is_installed(name))
    return {file: os.path.getmtime(file) for file in own if os.path.exists(file)}


def _start_worker(
    machine: str, parent: int, users_options: dict[str, Any], source_times: object
) -> None:
    """Make a worker end with its parent, and run the user's own initializer if there is one.

    ``source_times`` is not read. joblib restarts its workers when these arguments change, so it
    makes them import an edited module afresh.
    """

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_CHUNK_SECONDS)
        os._exit(1)

    if machine == platform.node():
        threading.Thread(target=watch, daemon=True).start()
    if users_options.get("initializer"):
        users_options["initializer"](*users_options.get("initargs", ()))


def _work(
    keys: list[Key], step: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]
) -> tuple[list[Key], list[Any], bytes]:
    """Collect an order's results until the time is up, and any error that ended it sooner."""
    # Once glibc has freed a block this large, it keeps the engine's arrays between batches. It
    # would otherwise return them to the system, and page them in again for the next.
    np.empty(2**21)
    deadline, results = time.monotonic() + _CHUNK_SECONDS, []
    # Workers inherit OMP_NUM_THREADS and the like, which overrule joblib's own limit.
    with one_thread():
        try:
            for result in step(*arguments):
                results.append(result)
                if time.monotonic() > deadline:
                    break
        except Exception as error:
            return keys, results, _pickled(error)
    return keys, results, b""


def _pickled(error: Exception) -> bytes:
    """Return an error with its traceback, or its text if it would not arrive whole.

    Left to a back end, a class that pickle cannot find would break the pool and lose the message.
    """
    error.add_note("In the worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
    try:
        pickle.loads(data := bytes(cloudpickle.dumps(error)))
    except Exception:
        return pickle.dumps(RuntimeError("".join(traceback.format_exception_only(error))))
    return data
