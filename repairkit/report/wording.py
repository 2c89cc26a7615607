"""A report's findings in plain sentences. They are ASCII, so that any terminal prints them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from repairkit.variance.contradictions import consequence

if TYPE_CHECKING:
    from repairkit.report.result import Report

_SENTENCES = {
    "improved": "The repair improved on the reference: with {level} confidence, the new "
    "coefficient is closer to the true one.",
    "harmed": "The repair harmed the estimate: with {level} confidence, the new coefficient is "
    "further from the true one than the reference was.",
    "unchanged": "The coefficient is unchanged: the reference was kept, so nothing was gained or "
    "lost.",
    "inconclusive": "The result is inconclusive: at {level} confidence, the data cannot tell "
    "whether the new coefficient or the reference is closer to the true one.",
}
_NO_VERDICT = "The result is inconclusive, because no verdict can be given. {reason}"
#: Below this strength, the identity check passes nearly anything.
_WEAK_SIGNAL = 2


def percent(level: float) -> str:
    """Return a confidence level as it is written in a sentence."""
    return f"{100 * level:.10g}%"


def sentence(report: "Report") -> str:
    """Return the verdict of one data set, or the share of each verdict in a batch."""
    if not report.evidence.shape:
        return str(sentence_of_each(report))
    shares = (f"{verdict} in {np.mean(report.verdict == verdict):.1%}" for verdict in _SENTENCES)
    return f"Of {len(report.verdict):,} draws, the verdict is {', '.join(shares)}."


def sentence_of_each(report: "Report") -> Any:
    """Return the verdict of each draw as a sentence."""
    evidence = report.evidence
    sentences = np.empty(evidence.shape, dtype=object)
    for verdict, template in _SENTENCES.items():
        sentences[report.verdict == verdict] = template.format(level=percent(report.level))
    is_unbounded = (report.verdict == "inconclusive") & np.isinf(report.coef_interval.high)
    for applies, reason in (
        (True, "The experiment has too few draws to rule out any value."),
        (evidence.k == 0, "There is no experiment with a dose to judge the repair by."),
        (bool(evidence.no_verdict_reason), evidence.no_verdict_reason),
    ):
        sentences[is_unbounded & applies] = _NO_VERDICT.format(reason=reason)
    return sentences[()]


def notes(report: "Report") -> Iterator[str]:
    """Yield what qualifies the verdict, the gravest first."""
    evidence = report.evidence
    yield from report.contradictions
    if report.contradictions:
        yield consequence(report.repair_withheld)
        yield "The intervals and the verdict do not rely on what is contradicted."
    if evidence.no_verdict_reason and evidence.no_verdict_reason not in report.sentence:
        yield evidence.no_verdict_reason
    yield from evidence.notes
    is_experiment = (report.coef == evidence.experimental_coef) & (report.verdict != "unchanged")
    if np.all(is_experiment) and not np.any(report.uses_variance_channel):
        yield (
            "The repair is the experiment's own estimate, so harm cannot show: a harmful repair "
            "would come out as inconclusive, never as harmed."
        )
    if evidence.adaptive:
        yield "Sampling was adaptive, so the intervals are widened to hold under optional stopping."


def identity_summary(report: "Report") -> str | None:
    """Return the identity check and its part in the intervals, if there is a check."""
    identity, evidence = report.identity, report.evidence
    if identity is None:
        return None
    if evidence.shape:
        return (
            f"Variance identity: rejected in {np.mean(identity.rejected):.1%} of draws, and used "
            f"by the intervals in {np.mean(report.uses_variance_channel):.1%}."
        )
    strength = format(identity.strength, "z.1f" if abs(identity.strength) < 1e4 else ".1e")
    finding = "The data reject it" if identity.rejected else "The data do not reject it"
    if not identity.rejected and identity.strength < _WEAK_SIGNAL:
        finding += ", which says little with so weak a signal"
    if report.uses_variance_channel:
        use = "It is declared, and the intervals use it."
    elif evidence.bounds.contamination is None:
        use = "It is not declared, so nothing relies on it."
    elif identity.rejected:
        use = "The intervals rest on the experiment alone."
    elif evidence.adaptive or evidence.no_verdict_reason:
        use = "It is declared, but the intervals cannot use it on such data."
    else:
        use = "It is declared, but the variance channel is too weak to shorten the intervals."
    return f"Variance identity: signal strength {strength}, z = {identity.z:z.1f}. {finding}. {use}"
