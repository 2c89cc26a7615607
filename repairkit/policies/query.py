"""What a decision rule asks for, and the checks and caps that every request passes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from repairkit.policies.history import Counts, History
from repairkit.validation import Values


@dataclass(frozen=True, kw_only=True, eq=False)
class Query:
    """The draws to take next. Each field is one number, or one for each running experiment.

    A count is cut down to what its cap still allows. An experiment stops when that leaves it
    nothing to draw, so ``Query()`` stops them all.

    Parameters
    ----------
    observational, cheap, diagnostic : int, bool or ndarray, default=0
        How many draws to take from each channel. A block costs no more to simulate than one draw.
    dose : float or ndarray, default=1
        The dose x of the diagnostic draws, from −1 to 1.
    memory : ndarray, optional
        Anything the rule wants back as ``history.memory``, with one row for each experiment.
    """

    observational: Values = 0
    cheap: Values = 0
    diagnostic: Values = 0
    dose: Values = 1.0
    memory: Any = None

    @property
    def counts(self) -> Counts:
        """The three counts."""
        return Counts(self.observational, self.cheap, self.diagnostic)


DecisionRule: TypeAlias = Callable[[History], Query]


def name_rule(rule: object) -> str:
    """Return the words with which an error about a rule begins."""
    return f"The decision rule {getattr(rule, '__qualname__', None) or repr(rule)}"


def next_query(rule: DecisionRule, history: History) -> Query:
    """Ask the rule, check its reply and cap it. Each field comes back with one entry per path."""
    if isinstance(rule, type) or not callable(rule):
        raise TypeError(
            f"rule must be a function or an instance that maps a History to a Query; got {rule!r}."
        )
    query = rule(history)
    if not isinstance(query, Query):
        raise TypeError(
            f"{name_rule(rule)} must return a Query, and Query() to stop; got {query!r:.80}."
        )
    capped = {}
    for name, asked, left in zip(Counts._fields, query.counts, history.left, strict=True):
        count = _check_field(rule, history, name, asked, _is_count, "a whole number >= 0")
        capped[name] = np.minimum(count, left)
    dose = _check_field(rule, history, "dose", query.dose, _is_dose, "from -1 to 1")
    memory = None if query.memory is None else np.asarray(query.memory)
    if memory is not None and memory.shape[:1] != (history.size,):
        raise ValueError(
            f"{name_rule(rule)} must give memory one row for each of the {history.size} running "
            f"experiments; got shape {memory.shape} at step {history.step}."
        )
    return Query(**capped, dose=np.broadcast_to(dose, history.size), memory=memory)


def _is_count(values: Values) -> Values:
    return (values >= 0) & (values == np.floor(values))


def _is_dose(values: Values) -> Values:
    return np.abs(values) <= 1


def _check_field(
    rule: object,
    history: History,
    name: str,
    given: Any,
    is_allowed: Callable[[Values], Values],
    allowed: str,
) -> Values:
    # NumPy would hold a Python integer past 2**64 as an object.
    values = np.asarray(float(given) if type(given) is int else given)
    if values.dtype.kind not in "biuf":
        allowed, found = "numeric", f"{given!r:.80}"
    elif values.shape not in ((), (history.size,)):
        allowed = f"one number or an array of shape ({history.size},)"
        found = f"shape {values.shape}"
    else:
        values = values.astype(float, copy=False)
        valid = is_allowed(values)
        if valid.all():
            return values
        found = repr(float(values[~valid][0])).replace("nan", "NaN")
    raise ValueError(
        f"{name_rule(rule)} must return a Query whose {name} is {allowed}; got {found} at step "
        f"{history.step}."
    )
