"""Strict JSON for arrays, bounds and numbers that are not finite. Reading it runs no code."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from repairkit.model.bounds import Bounds


class UnsavedObject:
    """Stands for a value that is not plain data, such as a function."""


_READERS: dict[str, Callable[[Any], object]] = {
    "float": float,
    "ndarray": np.array,
    "Bounds": lambda fields: Bounds(**fields),
    "UnsavedObject": lambda _: UnsavedObject(),
}


def dumps(value: object) -> str:
    """Return one line of JSON, in which what JSON lacks is an object with a single tag."""
    return json.dumps(_tagged(value), allow_nan=False)


def loads(text: str) -> Any:
    """Undo `dumps`. Tuples come back as lists."""
    return json.loads(text, object_hook=_untagged)


def _tagged(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_tagged(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _tagged(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return {"ndarray": _tagged(value.tolist())}
    return {"Bounds": asdict(value)} if isinstance(value, Bounds) else {"UnsavedObject": None}


def _untagged(fields: dict[str, Any]) -> object:
    tag = next(iter(fields), "")
    return _READERS[tag](fields[tag]) if len(fields) == 1 and tag in _READERS else fields
