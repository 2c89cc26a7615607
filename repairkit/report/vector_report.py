"""The answer to "did the repair help?", for many effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from repairkit.inference.effect_intervals import effect_intervals, simultaneous_intervals
from repairkit.inference.intervals import Interval, verdict_of
from repairkit.inference.traces import VectorRule
from repairkit.inference.vector_gain import VectorGain
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.report import vector_wording as wording
from repairkit.report.digits import Digits, percent, round_down
from repairkit.report.headline import sentence
from repairkit.report.page import Page
from repairkit.report.result import Report
from repairkit.report.subject import rows_of
from repairkit.validation import Values, check_level

#: A printed report shows this many effects.
_ROWS_SHOWN = 20


class Gain(NamedTuple):
    """How a repair compares with one baseline."""

    estimate: Values
    interval: Interval
    verdict: Any
    #: A lower confidence limit for the share of the baseline's squared error that is removed.
    least_share: Values


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class VectorReport(Report):
    """A `Report` on many effects.

    The gain is the fall in the importance-weighted mean squared error of the tested effects.
    ``coef`` and ``coef_interval`` have an entry for each effect, in the order of the labels.

    Attributes
    ----------
    gains : dict
        The ``estimate``, ``interval`` and ``verdict`` against the "reference" and against the
        "experiment". The report's own are those that ``against`` names.

    Examples
    --------
    >>> from repairkit import RepairPipeline
    >>> evidence = VectorEvidence.from_summary(
    ...     observational_coef=[1.4, 2.8, 4.2, 5.6, 7.0, 8.4],
    ...     experimental_coef=[1.2, 1.7, 3.1, 4.2, 4.8, 6.1],
    ...     experimental_se=0.3,
    ... )
    >>> report = RepairPipeline().fit(evidence).assess()
    >>> report.verdict, report.finding
    ('improved', 'On average, the log overstates effects by about 39%.')
    """

    evidence: VectorEvidence
    gains: Mapping[str, Gain]

    @property
    def effects(self) -> pd.DataFrame:
        """A row for each effect, by label.

        ``low`` and ``high`` cover each effect on its own, as ``interval`` says: "pointwise", or
        "extrapolated" for an untested effect. The simultaneous ends cover all tested effects at
        once.
        """
        evidence = self._one_data_set()
        together = simultaneous_intervals(evidence, 1 - self.level)
        is_tested = evidence.is_tested
        columns = {
            "reference": evidence.reference,
            "experiment": np.where(is_tested, evidence.experimental_coef, np.nan),
            "experiment_se": evidence.experimental_se,
            "repair": self.coef,
            "low": self.coef_interval.low,
            "high": self.coef_interval.high,
            "interval": np.where(is_tested, "pointwise", "extrapolated"),
            "simultaneous_low": np.where(is_tested, together.low, np.nan),
            "simultaneous_high": np.where(is_tested, together.high, np.nan),
            "importance": evidence.importance,
            "extrapolated": ~is_tested,
        }
        return pd.DataFrame(columns, index=evidence.labels)

    @property
    def finding(self) -> str:
        """The pattern in the errors of the reference, in words."""
        return wording.finding(self._one_data_set())

    @property
    def recommended(self) -> Values:
        """The numbers to use: the repair, unless the experiment or the reference is better."""
        evidence = self.evidence
        rivals = {"experiment": evidence.experimental_coef, "reference": evidence.reference}
        is_better = [np.equal(self.gains[at].verdict, "harmed")[..., None] for at in rivals]
        return np.select(is_better, list(rivals.values()), self.coef)

    @property
    def share_removed(self) -> Interval:
        """The interval for the gain as a share of the baseline's squared error. At most 1."""
        least = self.gains[self.against].least_share
        return Interval(least, np.ones_like(least)[()])

    @property
    def sentence(self) -> str:
        """The verdict in plain words, or the share of each verdict among many draws."""
        return sentence(self) if self.evidence.shape else self._sentence(self.against)

    @property
    def notes(self) -> tuple[str, ...]:
        """All that a reader must know besides: dropped rows, thin segments and extrapolation."""
        return *self.evidence.notes, *wording.extrapolation_note(self.evidence)

    def page(self) -> Page:
        """Return the words and figures that printing the report shows."""
        evidence, gains = self.evidence, [*self._gain_remarks()]
        if evidence.shape:
            return Page(headline=[self.sentence], table=[("",)], remarks=[*gains, *self.notes])
        better = [at for at, gain in self.gains.items() if gain.verdict == "harmed"]
        advice = "Use the repair"
        if better:
            advice = f"Use {wording.BASELINES[better[-1]]}, and not the repair,"
        subject = wording.subject(evidence, only_tested=bool(better))
        opening = [f"{advice} for {subject}.", *rows_of(evidence.study)]
        order = sorted(self.gains, key=lambda against: against != self.against)
        remarks = [
            *self.notes,
            *gains,
            "The intervals in the table are not simultaneous: each holds for its own effect. "
            "report.effects has every effect, and intervals that hold for all at once.",
        ]
        return Page(
            headline=[" ".join([*opening, self.finding]), *map(self._sentence, order)],
            table=self._table(),
            remarks=remarks,
        )

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each data set. `effects` has one for each effect."""
        evidence, study = self.evidence, self.evidence.study
        columns = {
            "effects": len(evidence.labels),
            "tested": len(evidence.pairs.importance),
            "target": self.target,
            "estimate": self.estimate,
            "gain_low": self.gain_interval.low,
            "gain_high": self.gain_interval.high,
            "verdict": self.verdict,
            "sentence": None if evidence.shape else self.sentence,
            "finding": None if evidence.shape else self.finding,
            "level": self.level,
            "method": self.method,
            "against": self.against,
            "least_share_removed": self.share_removed.low,
            "outcome": None if study.outcome is None else str(study.outcome),
            "treatment": None if study.treatment is None else str(study.treatment),
            "population": study.population,
            "notes": " ".join(self.notes),
        }
        return pd.DataFrame(columns, index=range(np.size(self.estimate)))

    def _one_data_set(self) -> VectorEvidence:
        if self.evidence.shape:
            raise ValueError(
                f"This report holds {self.evidence.shape[0]:,} draws. Assess one, such as "
                "evidence[0], to see its effects."
            )
        return self.evidence

    def _sentence(self, against: str) -> str:
        gain = self.gains[against]
        if self.evidence.no_verdict_reason:
            return f"No verdict can be given. {self.evidence.no_verdict_reason}"
        words = wording.verdict_sentence(gain.verdict, against, self.level)
        if gain.verdict != "improved":
            return words
        share = round_down(100 * gain.least_share)
        return f"{words} It removes at least {share:g}% of the squared error."

    def _gain_remarks(self) -> list[str]:
        remarks = []
        for against, gain in self.gains.items():
            digits = Digits(gain.interval.width)
            remarks.append(
                f"Fall in mean squared error against {wording.BASELINES[against]}: "
                f"{digits.write(gain.estimate)} ({percent(self.level)} interval: "
                f"{digits.span(gain.interval)})."
            )
        if self.target != "gain":
            target = self.target.replace("_", " ")
            remarks.append(f"The estimate of the {target} is {np.mean(self.estimate):.4g}.")
        return remarks

    def _table(self) -> list[tuple[str, ...]]:
        effects = self.effects
        shown = wording.most_important(effects, _ROWS_SHOWN)
        digits = Digits(10 * np.median(self.evidence.pairs.noise.se))
        rows = [("", "old", "experiment", "repair", f"{percent(self.level)} interval")]
        for row in shown.itertuples():
            rows.append((
                wording.label_text(row.Index) + (" (extrapolated)" if row.extrapolated else ""),
                digits.write(row.reference),
                "" if row.extrapolated else digits.write(row.experiment),
                digits.write(row.repair),
                digits.span(Interval(row.low, row.high)),
            ))  # fmt: skip
        hidden = len(effects) - len(shown)
        return [*rows, *([(f"and {hidden:,} more", "", "", "", "")] if hidden else [])]


def build_vector_report(
    evidence: VectorEvidence,
    learner: VectorRule,
    estimate: Values,
    *,
    target: str,
    method: str,
    level: float,
    against: str,
) -> VectorReport:
    """Add the intervals and the verdicts to an assessor's estimate."""
    level = check_level(level)
    gains = {}
    for baseline in wording.BASELINES:
        gain = VectorGain(evidence, learner, baseline)
        interval = gain.interval(level)
        gains[baseline] = Gain(
            estimate if (baseline, target) == (against, "gain") else gain.estimate(level),
            interval,
            verdict_of(interval, gain.is_unchanged),
            gain.least_share(interval, level),
        )
    return VectorReport(
        estimate=estimate,
        gain_interval=gains[against].interval,
        coef_interval=effect_intervals(evidence, 1 - level),
        verdict=gains[against].verdict,
        coef=learner.coef_,
        target=target,
        method=method,
        level=level,
        evidence=evidence,
        against=against,
        gains=gains,
    )
