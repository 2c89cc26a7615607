"""Immutable fields, of which some are given and the others are derived when first read."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np

T = TypeVar("T")


def _read_only(value: T) -> T:
    """Lock an array, or the arrays in a tuple, since several rules will read the same one."""
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif isinstance(value, tuple):
        for part in value:
            if isinstance(part, np.ndarray):
                part.setflags(write=False)
    return value


class derived(Generic[T]):
    """A field that is computed when it is first read, unless it was given."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, store: Any, owner: type | None = None) -> T:
        if store is None:
            return self  # type: ignore[return-value]
        value = vars(store)[self._compute.__name__] = _read_only(self._compute(store))
        return value


class FieldStore:
    """Keeps the fields that it is given as they are. A copy derives the others anew."""

    _given: dict[str, Any]

    @classmethod
    def from_fields(cls, *, check_input: bool = True, **fields: Any) -> Self:
        """Build one from any of its fields. A field that is None counts as not given."""
        store = cls.__new__(cls)
        store._store(fields, check_input)
        return store

    def _store(self, fields: dict[str, Any], check_input: bool) -> None:
        given = {name: value for name, value in fields.items() if value is not None}
        if check_input:
            given = self._checked(given)
        _read_only(tuple(given.values()))
        vars(self).update(given, _given=given)

    def _checked(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the fields as they are to be stored, or refuse them."""
        raise NotImplementedError

    def shared(self, compute: Callable[[Self], T]) -> T:
        """Return ``compute(self)``, worked out once for all the rules that ask for it."""
        memo: dict[Any, T] = vars(self).setdefault("_memo", {})
        if compute not in memo:
            memo[compute] = _read_only(compute(self))
        return memo[compute]

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; use replace({name}=...).")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(self.from_fields, **self._given, check_input=False), ()
