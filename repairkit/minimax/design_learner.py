"""Learners that solve a problem of their own for each precision of the data."""

from abc import abstractmethod
from copy import copy
from typing import Generic, TypeVar

from repairkit.learners import Learner
from repairkit.minimax.equivalent_design import Design
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence

Rule = TypeVar("Rule")


class DesignLearner(Learner, Generic[Rule]):
    """Base class of learners that have a rule for each `Design`. A subclass writes `solve`."""

    @abstractmethod
    def solve(self, design: Design) -> Rule:
        """Return the rule for a design, and keep what is known about it as fitted attributes."""

    def prepare(self, m: float, n: float, k: float, bounds: Bounds) -> None:
        self._start(Design.of_budget(m, n, k, bounds))

    def prepare_for(self, evidence: Evidence) -> None:
        self._start(Design.of_budget(*evidence.budget, evidence.bounds).matching(evidence))

    def rule_for(self, evidence: Evidence) -> Rule:
        """Return the rule for such data. A wrapper's `prepare` could not tell all about them."""
        if not hasattr(self, "_design"):
            prepared = copy(self)
            prepared.prepare_for(evidence)
            return prepared.rule_for(evidence)
        design = self._design.matching(evidence)
        if design not in self._rules:
            self._rules[design] = self.solve(design)
        return self._rules[design]

    def _start(self, design: Design) -> None:
        self._design, self._rules = design, {design: self.solve(design)}
