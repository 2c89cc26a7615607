"""Tasks run here or through joblib, with their results handed over as they finish."""

import pickle
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from numbers import Integral
from typing import Any

import cloudpickle
import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController


class Workers:
    """The workers of joblib's active back end, or this process if one worker is all there is."""

    def __init__(self, n_jobs: Any, n_tasks: int) -> None:
        is_whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
        if not (n_jobs is None or (is_whole and n_jobs != 0)):
            raise ValueError(
                f"n_jobs must be None or a whole number other than 0, with -1 for all cores; "
                f"got {n_jobs!r}."
            )
        self.count: int = 1 if n_tasks == 1 else effective_n_jobs(n_jobs)
        # A cluster may have no workers yet, and joblib then waits for them.
        self.are_remote = self.count != 1
        self._n_jobs = n_jobs

    def run(
        self, task: Callable[..., Any], arguments: Iterable[Any], receive: Callable[[Any], None]
    ) -> None:
        """Call ``task`` on each tuple of arguments, which are drawn only as workers come free."""
        if not self.are_remote:
            for each in arguments:
                receive(task(*each))
            return
        parallel = Parallel(self._n_jobs, return_as="generator_unordered", batch_size=1)
        results = parallel(delayed(_on_one_thread)(task, *each) for each in arguments)
        try:
            for result in results:
                receive(result)
        except BaseException as error:
            # This makes joblib stop its workers now, and not when the generator is collected.
            results.throw(error)


@cache
def _start_worker() -> ThreadpoolController:
    # Once glibc has freed a block this large, it stops handing the engine's arrays back to the
    # system after every batch, and faulting them in again for the next.
    np.empty(2**21)
    return ThreadpoolController()


def _on_one_thread(task: Callable[..., Any], *arguments: Any) -> Any:
    # Workers inherit OMP_NUM_THREADS and the like, which overrule joblib's own limit.
    with _start_worker().limit(limits=1):
        try:
            return task(*arguments)
        except Exception as error:
            if _survives_pickling(error):
                raise
            # It would break the pool, and its message would be lost.
            raise RuntimeError("".join(traceback.format_exception_only(error))) from error


def _survives_pickling(error: Exception) -> bool:
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return False
    return True
