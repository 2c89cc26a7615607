"""A real experiment, driven by a decision rule."""

from dataclasses import replace
from typing import Any

import numpy as np

from repairkit.counts import check_budget
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.policies.history import Counts, History, RowSummary
from repairkit.policies.query import DecisionRule, Query, check_rule, next_query
from repairkit.tables.channels import check_pair, check_values
from repairkit.tables.kurtosis import FourthMoments, variance_dofs
from repairkit.validation import Array, Seed, check_generator, check_real, check_type


class LiveExperiment:
    """An experiment under way: `ask`, `record` the answers, and take the `evidence` at the end.

    Begin one with `AdaptiveCapped.start`. It keeps running sums and not the rows, and it can be
    pickled between steps if its rule can.

    Attributes
    ----------
    history : History
        All that has been recorded.
    """

    def __init__(
        self,
        rule: DecisionRule,
        caps: tuple[int, int, int],
        bounds: Bounds | None,
        reference: float | None,
        random_state: Seed,
    ) -> None:
        bounds = Bounds() if bounds is None else bounds
        check_type("bounds", bounds, Bounds)
        reference = None if reference is None else check_real("reference", reference)
        rng = check_generator(random_state)
        self.rule = check_rule(rule)
        self.history = History.empty(1, check_budget(*caps), bounds, rng, reference)
        self._open: Query | None = None
        self._log = self._experiment = FourthMoments()

    def ask(self) -> Query | None:
        """Return the draws that are wanted now, or None once the rule has stopped.

        Until a query is answered in full, it returns what is still missing of that query.
        """
        if self._open is None:
            counts, dose, memory = next_query(self.rule, self.history)
            self.history = replace(self.history, memory=memory)
            wanted = Counts(*(int(count[0]) for count in counts))
            self._open = Query(**wanted._asdict(), dose=float(dose[0]))
        return self._open if any(self._open.counts) else None

    def record(
        self,
        *,
        observational: tuple[Any, Any] | None = None,
        cheap: Any = (),
        diagnostic: Any = (),
    ) -> None:
        """Add answers to the open query, all at once or a part at a time.

        If any answer is refused, nothing is recorded and the query stays open.

        Parameters
        ----------
        observational : pair of 1-D arrays, optional
            Doses x and outcomes y.
        cheap : float or 1-D array, optional
            Outcomes at dose 0.
        diagnostic : float or 1-D array, optional
            Outcomes at the query's dose.
        """
        query = self._open
        if query is None:
            raise ValueError("No query is open; call ask() before record.")
        if not any(query.counts):
            raise ValueError("The rule has stopped and takes no more answers; call evidence().")
        log_x, log_y = check_pair("observational", observational)
        cheap, diagnostic = check_values("cheap", cheap), check_values("diagnostic", diagnostic)
        counts = Counts(len(log_y), len(cheap), len(diagnostic))
        missing = {}
        for name, given in counts._asdict().items():
            asked = getattr(query, name)
            if given > asked:
                raise ValueError(
                    f"{name} must hold at most the {asked} answers that are open; got {given}."
                )
            missing[name] = asked - given
        answered = [
            (log_x, log_y),
            (np.zeros_like(cheap), cheap),
            (np.full_like(diagnostic, query.dose), diagnostic),
        ]
        blocks: list[RowSummary | None] = [_summarise(x, y) for x, y in answered]
        is_answered = not any(missing.values())
        history = self.history.after(counts, blocks, step=self.history.step + is_answered)
        log = self._log.after(log_x, log_y, history.observational_coef[0])
        x, y = np.hstack(answered[1:])
        experiment = self._experiment.after(x, y, history.experimental_coef[0])
        self.history, self._log, self._experiment = history, log, experiment
        self._open = None if is_answered else Query(**missing, dose=query.dose)

    def evidence(self) -> Evidence:
        """Return the evidence so far. Its interval holds whenever you choose to take it."""
        history = self.history
        history.require_variances("Too few answers are recorded:")
        tau, variance = history.observational_variance[0], history.experimental_variance[0]
        if np.isinf([tau, variance]).any():
            raise ValueError("The outcomes of a sample show no noise yet; record more answers.")
        evidence = history.to_evidence()[0]
        dofs = variance_dofs(self._log, self._experiment, tau, variance, history.dof[0])
        return evidence.replace(
            **dofs, observational_dof=evidence.m - 1, simulated=False, check_input=True
        )

    def __repr__(self) -> str:
        channels = zip(Counts._fields, self.history.used, self.history.caps, strict=True)
        spent = ", ".join(f"{name} {used[0]:.0f}/{cap:.0f}" for name, used, cap in channels)
        return f"LiveExperiment({spent})"


def _summarise(x: Array, y: Array) -> RowSummary:
    weight = x @ x
    direction = x / np.sqrt(weight) if weight else x
    score = direction @ y
    return RowSummary(weight, score, np.sum((y - score * direction) ** 2))
