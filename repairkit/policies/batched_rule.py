"""Ask a decision rule about many experiments at once, if that gives each its own answer.

A rule's answer for one experiment, as a live one gets it, is its definition.
"""

import pickle
import warnings
from copy import deepcopy
from dataclasses import replace

import numpy as np

from repairkit.policies.history import Counts, History
from repairkit.policies.query import (
    DecisionRule,
    Order,
    check_query,
    check_rule,
    name_rule,
    next_query,
)
from repairkit.rule_parts import is_built_in
from repairkit.validation import Array

#: Every one of the first steps is checked, and after those one in this many.
_CHECKED_STEPS = 16


class BatchedRule:
    """Checks a batch's answers against single ones, and asks singly once they have differed.

    Attributes
    ----------
    has_randomised : bool
        Whether the rule has used ``history.rng`` so far.
    """

    def __init__(self, rule: DecisionRule) -> None:
        self.rule = check_rule(rule)
        self._is_trusted, self._asks_singly = is_built_in(rule), False
        self.has_randomised = False

    def __call__(self, history: History) -> Order:
        if self._is_trusted:
            return next_query(self.rule, history)
        before = _state(history.rng)
        order = self._ask(history)
        self.has_randomised |= _state(history.rng) != before
        return order

    def _ask(self, history: History) -> Order:
        if history.size == 1:
            return next_query(self.rule, history)
        if not self._asks_singly and (order := self._ask_batch(history)):
            return order
        order = self._ask_singly(history)
        if not self._asks_singly:
            self._asks_singly = True
            warnings.warn(
                f"{name_rule(self.rule)} does not answer a batch as it answers one experiment, so "
                "it is asked about each in turn. It would be far faster vectorised: np.where for "
                "if, np.maximum for max.",
                stacklevel=2,
            )
        return order

    def _ask_batch(self, history: History) -> Order | None:
        is_checked = history.step < _CHECKED_STEPS or history.step % _CHECKED_STEPS == 0
        before = deepcopy(history.rng) if is_checked else None
        try:
            query = self.rule(history)
        except (TypeError, ValueError):
            # As `if` and `float` do on an array. A real error comes again when it is asked singly.
            return None
        if np.shape(getattr(query, "memory", 0))[:1] == (1,):
            return None
        order = check_query(self.rule, history, query)
        return order if before is None or self._agrees(history, order, before) else None

    def _agrees(self, history: History, order: Order, before: np.random.Generator) -> bool:
        """Return whether a few experiments get the same answers without the others."""
        start, checked = before.bit_generator.state, _experiments_to_check(history)
        is_deterministic = _state(history.rng) == _state(before)

        def ask(chosen: list[int]) -> Array:
            before.bit_generator.state = start
            return _table(
                next_query(self.rule, replace(history.select(np.array(chosen)), rng=before))
            )

        if is_deterministic:
            together = _table(order)[:, checked]
            alone = [ask([index])[:, 0] for index in checked]
        else:
            # Each must get the same coin both times, so it is asked among copies of itself.
            together = ask(checked)
            alone = [ask([index] * len(checked))[:, at] for at, index in enumerate(checked)]
            ask([0])
            if _state(before) == _state(history.rng):
                # One experiment used as much randomness as all did, so they shared a coin.
                return False
        if np.allclose(np.transpose(alone), together, rtol=1e-9, atol=0):
            return True
        everyone = list(range(history.size))
        if not np.array_equal(ask(everyone), ask(everyone)):
            raise ValueError(
                f"{name_rule(self.rule)} has randomness or memory of its own, so no seed can "
                "repeat its draws. Use history.rng, and keep any state in Query(memory=...)."
            )
        return False

    def _ask_singly(self, history: History) -> Order:
        orders = [
            next_query(self.rule, history.select(np.array([index])))
            for index in range(history.size)
        ]
        *counts, dose = np.hstack([_table(order) for order in orders])
        memories = [order.memory for order in orders]
        # An experiment that stops need not say what it remembers.
        some = next((memory for memory in memories if memory is not None), None)
        if some is None:
            return Order(Counts(*counts), dose, None)
        memory = np.concatenate([np.zeros_like(some) if at is None else at for at in memories])
        return Order(Counts(*counts), dose, memory)


def _state(rng: np.random.Generator) -> bytes:
    """Return a generator's state in a form that compares, though some hold arrays."""
    return pickle.dumps(rng.bit_generator.state)


def _table(order: Order) -> Array:
    return np.array([*order.counts, order.dose])


def _experiments_to_check(history: History) -> list[int]:
    """Return those with extreme M − b and V̂ − τ̂, and two that change with the step."""
    with np.errstate(invalid="ignore"):
        gap = history.experimental_variance - history.observational_variance
    contrasts = np.array([history.experimental_coef - history.reference, gap])
    others = [(history.step + 1) * stride % history.size for stride in (7919, 104_729)]
    return sorted({*contrasts.argmin(axis=1).tolist(), *contrasts.argmax(axis=1).tolist(), *others})
