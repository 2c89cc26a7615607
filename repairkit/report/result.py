"""The answer to "did the repair help?"."""

import numpy as np
import pandas as pd

from repairkit.inference.intervals import choose_interval, map_to_gain, verdict_of
from repairkit.model.evidence import Evidence
from repairkit.report.findings import Findings
from repairkit.report.headline import headline, sentence, sentence_of_each
from repairkit.report.page import Page
from repairkit.report.remarks import notes, remarks
from repairkit.report.table import table
from repairkit.validation import Mask, Values, check_level
from repairkit.variance.contradictions import is_contradicted


class Report(Findings):
    """An assessment of one repair. Its fields are arrays if the evidence holds many draws.

    The gain of a repair a over a reference b is (θ − b)² − (θ − a)², where θ is the true effect.
    Print the report, show it in a notebook, or call `to_frame`. A report on another kind of
    problem is a subclass with its own `page`.

    Attributes
    ----------
    estimate : float
        The assessor's estimate of its target.
    gain_interval, coef_interval : Interval
        For the realized gain, whatever the target, and for θ. They are infinite where the data
        support no interval.
    verdict : {"improved", "harmed", "unchanged", "inconclusive"}
        What the gain interval shows.
    coef : float
        The repaired coefficient.
    target, method : str
        What was estimated, and how.
    level : float
        The confidence level of the intervals.
    against : {"reference", "experiment"}
        What the gain and the verdict compare the repair with.
    evidence : Evidence
        What all this rests on.
    uses_variance_channel : bool
        Whether the intervals rely on the declared variance identity.
    repair_withheld : bool
        Whether the experiment's estimate stands in for the coefficient of a learner that needs
        the identity, because the data contradict the bounds.

    See Also
    --------
    RepairPipeline.assess, assess_repair : Return one.

    Examples
    --------
    >>> from repairkit import Evidence, assess_repair
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=20, observational_se=0.1, experimental_coef=14, experimental_se=1
    ... )
    >>> report = assess_repair(evidence, 15)
    >>> print(report.verdict, report.estimate, "{:.1f} to {:.1f}".format(*report.gain_interval))
    improved 35.0 15.4 to 54.6
    """

    @property
    def sentence(self) -> str:
        """The verdict in plain words, or the share of each verdict among many draws."""
        return sentence(self)

    @property
    def notes(self) -> tuple[str, ...]:
        """All that a reader must know besides: contradictions, dropped rows and limits."""
        return tuple(notes(self))

    def page(self) -> Page:
        """Return the words and figures that printing the report shows."""
        return Page(headline=headline(self), table=table(self), remarks=list(remarks(self)))

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each data set, so that reports stack with `pandas.concat`."""
        evidence, identity, study = self.evidence, self.identity, self.evidence.study
        confounding = self.confounding_interval or (np.nan, np.nan)
        columns = {
            "reference": evidence.reference,
            "observational_coef": evidence.observational_coef if evidence.has_log else np.nan,
            "observational_se": evidence.observational_se,
            "experimental_coef": np.where(
                evidence.has_experiment, evidence.experimental_coef, np.nan
            )[()],
            "experimental_se": evidence.experimental_se,
            "coef": self.coef,
            "coef_low": self.coef_interval.low,
            "coef_high": self.coef_interval.high,
            "target": self.target,
            "estimate": self.estimate,
            "gain_low": self.gain_interval.low,
            "gain_high": self.gain_interval.high,
            "verdict": self.verdict,
            "sentence": sentence_of_each(self),
            "level": self.level,
            "method": self.method,
            "identity_strength": identity.strength if identity else np.nan,
            "identity_z": identity.z if identity else np.nan,
            "uses_variance_channel": self.uses_variance_channel,
            "contradicted": is_contradicted(evidence),
            "repair_withheld": self.repair_withheld,
            "recommended": self.recommended,
            "against": self.against,
            "least_share_removed": self.share_removed.low,
            "rejects_reference": self.rejects_reference,
            "rejects_repair": self.rejects_repair,
            "confounding_low": confounding[0],
            "confounding_high": confounding[1],
            "outcome": None if study.outcome is None else str(study.outcome),
            "treatment": None if study.treatment is None else str(study.treatment),
            "population": study.population,
            "notes": " ".join(self.notes),
        }
        return pd.DataFrame(columns, index=range(np.size(self.coef)))

    def __repr__(self) -> str:
        return self.page().as_text()

    def _repr_html_(self) -> str:
        return self.page().as_html()


def build_report(
    evidence: Evidence,
    coef: Values,
    estimate: Values,
    *,
    target: str,
    method: str,
    level: float,
    against: str = "reference",
    repair_withheld: Mask = False,
) -> Report:
    """Add the intervals and the verdict to an assessor's estimate."""
    thetas, uses_channel = choose_interval(evidence, level)
    baseline = evidence.reference if against == "reference" else evidence.experimental_coef
    gains = map_to_gain(thetas, baseline, coef)
    return Report(
        estimate=estimate,
        gain_interval=gains,
        coef_interval=thetas,
        verdict=verdict_of(gains, coef == baseline),
        coef=coef,
        target=target,
        method=method,
        level=check_level(level),
        evidence=evidence,
        against=against,
        uses_variance_channel=_for_each_draw(uses_channel, evidence),
        repair_withheld=_for_each_draw(repair_withheld, evidence),
    )


def _for_each_draw(flags: Mask, evidence: Evidence) -> Mask:
    return np.broadcast_to(flags, evidence.shape) if evidence.shape else bool(flags)
