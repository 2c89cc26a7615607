"""One thread for linear algebra."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

#: Finding the libraries takes milliseconds, so it is done once.
_thread_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, in a block or as a decorator.

    Our matrices are small. On a busy machine more threads only wait for one another, which made a
    lower bound over ten times slower.
    """
    with _thread_pools().limit(limits=1):
        yield
