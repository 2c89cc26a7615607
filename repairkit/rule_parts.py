"""What a rule is made of: itself, the rules nested in it, and the functions that it holds."""

from collections.abc import Iterator
from typing import Any

from repairkit.validation import check_count


def _parts(rule: Any) -> Iterator[Any]:
    yield rule
    for value in vars(rule).values():
        for member in value if isinstance(value, list | tuple) else (value,):
            if hasattr(type(member), "n_random"):
                yield from _parts(member)
            elif callable(member):
                yield member


def is_built_in(rule: Any) -> bool:
    """Return whether a rule runs none of the user's code. Our own are tested to be vectorised."""
    return all(type(part).__module__.startswith("repairkit.") for part in _parts(rule))


def count_random_normals(*rules: Any) -> int:
    """Return how many normal variables some rules need. They all share the same ones."""
    counts = (getattr(part, "n_random", 0) for rule in rules for part in _parts(rule))
    return max(check_count("n_random", count) for count in counts)
