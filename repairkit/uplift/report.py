"""The answer to "is the new model better?"."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from repairkit.inference.intervals import Interval, verdict_of
from repairkit.model.evidence import Evidence
from repairkit.model.study import Study
from repairkit.report.digits import Digits, percent
from repairkit.report.page import Page
from repairkit.report.result import Report
from repairkit.report.subject import rows_of
from repairkit.uplift.calibration import calibration_table
from repairkit.uplift.changes import describe_changes
from repairkit.uplift.corrections import Correction
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.payoffs import Measured, average_effect_of
from repairkit.validation import check_count, check_level, check_real

_AGAINST_OLD = {
    "improved": "The new model improved on the old: with {level} confidence, its predicted effects "
    "are closer to the true ones.",
    "harmed": "The new model is worse than the old: with {level} confidence, its predicted effects "
    "are further from the true ones.",
    "unchanged": "The model is unchanged, so nothing was gained or lost.",
    "inconclusive": "The result is inconclusive: at {level} confidence, the data cannot tell "
    "whether the new model or the old is closer to the true effects.",
}
_AGAINST_CONSTANT = {
    "improved": "The new model beats giving everyone the experiment's average effect.",
    "harmed": "The new model does worse than giving everyone the experiment's average effect.",
    "inconclusive": "The data cannot tell whether the new model beats giving everyone the "
    "experiment's average effect.",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelReport(Report):
    """A `Report` on two models of an effect. The gain is the fall in mean squared error.

    ``coef`` is the new model's average effect, and ``coef_interval`` is for the true average.

    Attributes
    ----------
    over_constant : Measured
        The ``estimate`` and ``interval`` of the gain over the experiment's average effect.
    cost, targeting : float and Measured, or None
        What treating where the new model's effect is above the cost gains over doing so by the
        old, for each person in the population, in the outcome's units.
    changes : str
        How the new model differs from the old.
    """

    over_constant: Measured
    cost: float | None
    targeting: Measured | None
    changes: str
    _correction: Correction

    @property
    def sentence(self) -> str:
        return _AGAINST_OLD[self.verdict].format(level=percent(self.level))

    @property
    def notes(self) -> tuple[str, ...]:
        return self.evidence.notes

    @property
    def population(self) -> str:
        """Whom the figures are for."""
        return self.evidence.study.population

    @property
    def share_removed(self) -> Interval:
        """Only its sign is known: the data measure a difference of two errors, and neither one."""
        low, high = self.gain_interval
        return Interval(0.0 if low >= 0 else -np.inf, 0.0 if high <= 0 else 1.0)

    def calibration(self, bins: int = 5) -> pd.DataFrame:
        """Return predicted and measured effects, in ``bins`` quantiles of each model's predictions.

        A repaired model places each row by a fit that did not see it.
        """
        scored, bins = self._correction.scored, check_count("bins", bins, at_least=1)
        effects = {
            "old": scored.features.reference,
            "new": scored.held_out(self._correction.by_fold),
        }
        tables = {at: calibration_table(scored, effects[at], bins, self.level) for at in effects}
        return pd.concat(tables, names=["model", "bin"])

    def page(self) -> Page:
        constant = _AGAINST_CONSTANT[verdict_of(self.over_constant.interval, False)]
        effects = Digits(self.evidence.experimental_se)
        rows: list[tuple[str, ...]] = [
            ("", "estimate", f"{percent(self.level)} interval"),
            ("Average effect, old model", effects.write(self.evidence.reference), ""),
            ("Average effect, new model", effects.write(self.coef), ""),
            (
                "Average effect, experiment",
                effects.write(self.evidence.experimental_coef),
                effects.span(self.coef_interval),
            ),
            _row("Gain over the old model", Measured(float(self.estimate), self.gain_interval)),
            _row("Gain over a constant effect", self.over_constant),
        ]
        scope = [f"The figures are for {self.population}.", *rows_of(self.evidence.study)]
        remarks = [*self.notes, " ".join(scope)]
        if self.targeting is not None:
            rows.append(_row("Value of targeting", self.targeting))
            remarks.append(
                "The value of targeting is the outcome gained for each person, net of a cost of "
                f"{self.cost:g} for each treatment, when the new model decides in place of the old."
            )
        remarks.append(f"A gain is a fall in mean squared error. It is estimated by {self.method}.")
        return Page(
            headline=[f"{self.sentence} {constant}", self.changes], table=rows, remarks=remarks
        )

    def to_frame(self) -> pd.DataFrame:
        columns: dict[str, object] = {
            "reference": self.evidence.reference,
            "experimental_coef": self.evidence.experimental_coef,
            "experimental_se": self.evidence.experimental_se,
            "coef": self.coef,
            "coef_low": self.coef_interval.low,
            "coef_high": self.coef_interval.high,
            "estimate": self.estimate,
            "gain_low": self.gain_interval.low,
            "gain_high": self.gain_interval.high,
        }
        for name in ("over_constant", "targeting"):
            estimate, (low, high) = getattr(self, name) or (np.nan, (np.nan, np.nan))
            columns |= {name: estimate, f"{name}_low": low, f"{name}_high": high}
        for name in (
            "cost",
            "target",
            "verdict",
            "sentence",
            "changes",
            "population",
            "level",
            "method",
        ):
            columns[name] = getattr(self, name)
        return pd.DataFrame([columns | {"notes": " ".join(self.notes)}])


def report_on(
    correction: Correction, level: float, cost: float | None, notes: list[str]
) -> ModelReport:
    """Measure what a correction gained."""
    level, cost = check_level(level), None if cost is None else check_real("cost", cost)
    scored, new = correction.scored, correction.fitted
    experiment, old = scored.experiment, scored.features.reference
    average, gained = average_effect_of(scored, slice(None)), correction.gain_over_old().at(level)
    evidence = Evidence.from_fields(
        observational_coef=experiment.shares @ old,
        observational_se=np.inf,
        experimental_coef=scored.average_effect,
        experimental_se=max(average.standard_error, np.finfo(float).tiny),
        dof=average.dof,
        simulated=False,
        study=_study(experiment),
        notes=tuple(notes),
    )
    return ModelReport(
        estimate=gained.estimate,
        gain_interval=gained.interval,
        verdict=verdict_of(gained.interval, np.array_equal(new, old)),
        coef=float(experiment.shares @ new),
        coef_interval=average.at(level).interval,
        target="gain",
        method=correction.method,
        level=level,
        evidence=evidence,
        over_constant=correction.gain_over_constant().at(level),
        cost=cost,
        targeting=None if cost is None else correction.value_of_targeting(cost).at(level),
        changes=describe_changes(scored, new, average.standard_error),
        _correction=correction,
    )


def _study(experiment: Experiment) -> Study:
    is_weighted = np.ptp(experiment.shares) > 0
    return Study(
        population="the population that the weights describe" if is_weighted else Study.population,
        experimental_rows=len(experiment),
        experimental_clusters=None if experiment.clusters is None else experiment.n_units,
        comparable=False,
    )


def _row(name: str, measured: Measured) -> tuple[str, str, str]:
    digits = Digits(measured.interval.width)
    return name, digits.write(measured.estimate), digits.span(measured.interval)
