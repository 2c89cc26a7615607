"""A table with several arms, read as comparisons of each arm with one control."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column, quote
from repairkit.tables.reading.design_columns import as_labels, check_chances, check_chances_fit
from repairkit.tables.reading.labels import label_key
from repairkit.tables.reading.roles import Roles
from repairkit.tables.reading.sample import Sample, code_arms, ready_to_fit, require_rows

#: A treatment with more values than this is a dose, and not a set of arms.
MAX_ARMS = 1000


class ManyArms:
    """The arms of one table. With no control there is one, a dose or the treated label.

    Attributes
    ----------
    sample : Sample
        All rows. With more than two arms, the treatment and the assignment number them, with 0
        for the control, and the propensity is the chance of the row's own arm.
    arms : dict
        The label of each arm but the control, by its key.
    """

    def __init__(self, sample: Sample, roles: Roles, control: Hashable | None) -> None:
        assert sample.treatment is not None
        require_rows(sample.name, sample.n_rows, 2, sample.notes)
        self.arms: dict[str, Any] = {"": roles.treatment}
        self._is_one_pair = True
        treated = roles.treated
        if control is not None:
            self.arms = _other_arms(as_labels(sample.treatment), control)
            assigned = as_labels(sample.assignment) if sample.assignment else None
            if assigned and assigned.n_levels > 2:
                self.arms |= _other_arms(assigned, control)
            self._is_one_pair = len(self.arms) == 1
            treated = next(iter(self.arms.values()))
        elif sample.treatment.n_levels > 2:
            raise sample.treatment.error(
                f"has the labels {quote(sample.treatment.labels or [])}. Name the one that the "
                "others are compared with, as control=."
            )
        has_own_chances = isinstance(roles.propensity, Mapping)
        if has_own_chances and control is None:
            raise TypeError("A propensity for each arm needs control=, to name the arms.")
        self._is_one_pair &= not has_own_chances
        coded = code_arms(sample, treated) if self._is_one_pair else self._number(sample, control)
        self.sample = ready_to_fit(coded)

    def rows_of(self, part: Sample, arm: str) -> NDArray[np.intp] | None:
        """Return the rows of a part of the sample that compare one arm, or None if all do."""
        if self._is_one_pair:
            return None
        assert part.randomised is not None
        numbers = part.randomised.values
        return np.flatnonzero((numbers == 0) | (numbers == self._number_of(arm)))

    def as_two_arms(self, pair: Sample, arm: str) -> Sample:
        """Return the rows of one arm and the control as a sample with a binary treatment."""
        if self._is_one_pair:
            return pair
        assert pair.treatment is not None
        number, taken = self._number_of(arm), pair.treatment.values
        if ((taken != 0) & (taken != number)).any():
            raise pair.treatment.error(
                f"holds a third arm among the rows assigned to {self.arms[arm]!r} or the control, "
                "so the effect of the assignment is not that of one arm."
            )
        treatment = pair.treatment.with_numbers(taken == number)
        assignment = pair.assignment and pair.assignment.with_numbers(pair.assignment.values > 0)
        pair = replace(pair, treatment=treatment, assignment=assignment)
        if pair.propensity is None:
            return pair
        # The rows of two arms stand for those of all arms, each by the inverse of its chance.
        inverses = (pair.weights.values if pair.weights else 1.0) / pair.propensity.values
        return replace(pair, weights=pair.propensity.with_numbers(inverses), propensity=None)

    def any_arm(self) -> Sample:
        """Return all rows, with a treatment that says whether each had any arm but the control."""
        treatment = self.sample.treatment
        if self._is_one_pair or treatment is None:
            return self.sample
        return replace(self.sample, treatment=treatment.with_numbers(treatment.values > 0))

    def _number_of(self, arm: str) -> int:
        return list(self.arms).index(arm) + 1

    def _number(self, sample: Sample, control: Hashable) -> Sample:
        numbers = {key: number for number, key in enumerate([label_key(control), *self.arms])}

        def numbered(column: Column) -> Column:
            column = as_labels(column)
            if not set(column.keys) <= numbers.keys():
                raise column.error(
                    f"has the labels {quote(column.labels or [])}. With several arms, the "
                    "assignment must use the treatment's labels."
                )
            return column.with_numbers(
                np.array([numbers[key] for key in column.keys])[column.values]
            )

        assert sample.treatment is not None
        treatment = numbered(sample.treatment)
        assignment = sample.assignment and numbered(sample.assignment)
        if sample.propensity:
            check_chances(sample.propensity)
            randomised, meaning = (
                (assignment or treatment).values,
                "the chance of the row's own arm",
            )
            for number in np.unique(randomised):
                surplus = (randomised == number) / sample.propensity.values - 1
                check_chances_fit(sample.propensity, surplus, sample.cluster, meaning)
        return replace(sample, treatment=treatment, assignment=assignment, control_label=control)


def _other_arms(column: Column, control: Hashable) -> dict[str, Any]:
    labels = column.labels or []
    if len(labels) > MAX_ARMS:
        raise column.error(
            f"has {len(labels):,} values, and there may be {MAX_ARMS:,} arms. If it is a dose, "
            "leave out control=."
        )
    arms = dict(zip(column.keys, labels, strict=True))
    if label_key(control) not in arms or len(arms) < 2:
        raise column.error(
            f"needs the control {control!r} and at least one other arm; got {quote(labels)}."
        )
    del arms[label_key(control)]
    return arms
