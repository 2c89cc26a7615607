"""Rules on their way to a worker, with the user's code as it is when the run starts."""

import io
import marshal
import pickle
import sys
import uuid
from contextlib import ExitStack, suppress
from functools import cached_property
from types import CodeType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from repairkit.fingerprint import Fingerprint

_ALIVE: "WeakValueDictionary[str, Parcel]" = WeakValueDictionary()


class Parcel:
    """A value that is unpickled only where it is used, and never in the process that made it.

    Unpickling a class of ``__main__`` in the user's process would replace its methods with copies
    that no longer see the user's globals. So a prepared learner passes through there unopened.
    """

    _token: str
    _data: bytes

    def __init__(self, value: Any, travels: bool) -> None:
        self.value, self.travels = value, travels
        if travels:
            self._token, self._data = uuid.uuid4().hex, _dumps(value)
            _ALIVE[self._token] = self

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self._data)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._token, self._data)


def _arrive(token: str, data: bytes) -> Parcel:
    parcel = Parcel.__new__(Parcel)
    parcel.travels, parcel._token, parcel._data = True, token, data
    return _ALIVE.setdefault(token, parcel)


class _Pickler(cloudpickle.Pickler):
    """Keeps the file names in code, which cloudpickle drops and a worker's traceback needs."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)

    @classmethod
    def dumps(cls, value: Any) -> bytes:
        file = io.BytesIO()
        cls(file).dump(value)
        return file.getvalue()


def _dumps(value: Any) -> bytes:
    """Pickle the user's modules by value: a worker may lack them, or hold an older import."""
    names = Fingerprint(value).user_modules - set(cloudpickle.list_registry_pickle_by_value())
    # A module with a global that cannot be pickled, such as a lock, must go by name after all.
    with suppress(TypeError, pickle.PicklingError), ExitStack() as stack:
        for module in map(sys.modules.get, names):
            if str(getattr(module, "__file__", "")).endswith(".py"):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return _Pickler.dumps(value)
    try:
        return _Pickler.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        error.add_note(f"{value!r} cannot be sent to a worker. With n_jobs=1 nothing is sent.")
        raise
