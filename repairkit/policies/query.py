"""What a decision rule asks for, and the checks and caps that every request passes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from repairkit.policies.history import Counts, History
from repairkit.validation import Array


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

    observational: ArrayLike = 0
    cheap: ArrayLike = 0
    diagnostic: ArrayLike = 0
    dose: ArrayLike = 1.0
    memory: Any = None

    @property
    def counts(self) -> Counts[ArrayLike]:
        """The three counts."""
        return Counts(self.observational, self.cheap, self.diagnostic)


class Order(NamedTuple):
    """A query that has been checked and capped, with one entry for each experiment."""

    counts: Counts[Array]
    dose: Array
    memory: Any


DecisionRule: TypeAlias = Callable[[History], Query]


def name_rule(rule: object) -> str:
    """Return the words with which an error about a rule begins."""
    return f"The decision rule {getattr(rule, '__qualname__', None) or repr(rule)}"


def check_rule(rule: DecisionRule) -> DecisionRule:
    """Return the rule, if it can be called."""
    if isinstance(rule, type) or not callable(rule):
        raise TypeError(
            f"rule must be a function or an instance that maps a History to a Query; got {rule!r}."
        )
    return rule


def next_query(rule: DecisionRule, history: History) -> Order:
    """Ask the rule what to draw next."""
    return check_query(rule, history, rule(history))


def check_query(rule: DecisionRule, history: History, query: object) -> Order:
    """Check a rule's reply, and cut its counts down to the caps."""
    if not isinstance(query, Query):
        raise TypeError(
            f"{name_rule(rule)} must return a Query, and Query() to stop; got {query!r:.80}."
        )
    *asked, dose = (_checked(rule, history, query, name) for name in (*Counts._fields, "dose"))
    memory = None if query.memory is None else np.asarray(query.memory)
    if memory is not None and memory.shape[:1] != (history.size,):
        raise ValueError(
            f"{name_rule(rule)} must give memory one row for each of the {history.size} running "
            f"experiments; got shape {memory.shape} at step {history.step}."
        )
    return Order(Counts(*map(np.minimum, asked, history.left)), np.full(history.size, dose), memory)


def _checked(rule: object, history: History, query: Query, name: str) -> Array:
    """Return one field of the query as floats, or raise an error that names the rule."""
    given = getattr(query, name)
    # NumPy would hold a Python integer past 2**64 as an object.
    values = np.asarray(float(given) if type(given) is int else given)
    if values.dtype.kind not in "biuf":
        allowed, found = "numeric", f"{given!r:.80}"
    elif values.shape not in ((), (history.size,)):
        allowed = f"one number or an array of shape ({history.size},)"
        found = f"shape {values.shape}"
    else:
        values = values.astype(float, copy=False)
        if name == "dose":
            allowed, valid = "from -1 to 1", np.abs(values) <= 1
        else:
            allowed, valid = "a whole number >= 0", (values >= 0) & (values == np.floor(values))
        if valid.all():
            return values
        found = repr(float(values[~valid][0])).replace("nan", "NaN")
    raise ValueError(
        f"{name_rule(rule)} must return a Query whose {name} is {allowed}; got {found} at step "
        f"{history.step}."
    )
