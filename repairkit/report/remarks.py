"""What qualifies a report on one effect, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from repairkit.inference.intervals import map_to_gain, verdict_of
from repairkit.report.digits import round_down
from repairkit.report.findings import Findings
from repairkit.report.headline import sentence
from repairkit.variance.breach import Breach
from repairkit.variance.contradictions import consequence


def notes(found: Findings) -> Iterator[str]:
    """Yield what qualifies the verdict, the gravest first."""
    evidence = found.evidence
    if found.contradictions:
        yield from found.contradictions
        yield consequence(found.repair_withheld)
        yield "The intervals and the verdict do not rely on what is contradicted."
    if evidence.no_verdict_reason and evidence.no_verdict_reason not in sentence(found):
        yield evidence.no_verdict_reason
    if breach := found.breach:
        yield _fragility(found, breach)
    yield from evidence.notes
    is_open = (found.verdict == "inconclusive") & np.isfinite(found.coef_interval.width)
    if np.any(is_open) and not np.any(found.uses_variance_channel):
        if found.against == "experiment":
            yield (
                "With one effect, an experiment cannot show that another number beats its own "
                "estimate: a better one comes out as inconclusive."
            )
        elif np.all(found.coef == evidence.experimental_coef):
            yield (
                "The repair is the experiment's own estimate, so harm cannot show: a harmful "
                "repair comes out as inconclusive."
            )
    if found.against == "experiment" and "PlugIn" in found.method and np.any(found.estimate):
        yield (
            "The estimate of this gain takes the experiment as exact, so it is never positive. "
            "Go by its interval."
        )
    if evidence.adaptive:
        yield "Sampling was adaptive, so the intervals are widened to hold under optional stopping."


def remarks(found: Findings) -> Iterator[str]:
    """Yield the notes, and then the findings that are not about the repair."""
    yield from notes(found)
    evidence, confounding, identity = found.evidence, found.confounding_interval, found.identity
    if not evidence.shape and confounding and np.isfinite(confounding.width):
        yield _confounding(not confounding.covers(0.0), bool(found.rejects_reference))
    if identity and evidence.bounds.contamination is not None:
        if evidence.shape:
            yield (
                f"The variance identity is rejected in {np.mean(identity.rejected):.1%} of draws, "
                f"and used by the intervals in {np.mean(found.uses_variance_channel):.1%}."
            )
        elif not (found.uses_variance_channel or identity.rejected):
            yield "The declared variance identity cannot shorten these intervals, and is not used."
    if evidence.is_simulated or found.target != "gain":
        yield f"The {found.target.replace('_', ' ')} is estimated by {found.method}."


def _confounding(differs: bool, rejects_reference: bool) -> str:
    if differs:
        return (
            "The log and the experiment differ by more than chance. Either the log is confounded, "
            "or the effect differs between their rows in a way that the given columns do not show."
        )
    cause = ", and the log's own noise can explain the old number's error" * rejects_reference
    return (
        f"The log and the experiment differ by no more than chance{cause}. Confounding is neither "
        "shown nor ruled out."
    )


def _fragility(found: Findings, breach: Breach) -> str:
    """Say how small a breach of the identity would overturn the interval, and if it would show."""
    words = "The interval relies on the declared variance identity"
    if np.isinf(breach.overturning):
        words += ", but so little that no breach below 100% of the noise variance overturns it."
    else:
        words += (
            f". A breach of {round_down(100 * breach.overturning):g}% of the experiment's noise "
            "variance would overturn it. "
        )
        if breach.detectable <= breach.overturning:
            words += "The data could have seen one that small, and show none."
        elif np.isinf(breach.detectable):
            words += "The data could not have seen one that small, nor any below 100%."
        else:
            words += (
                "The data could not have seen one that small: to be seen reliably, it must reach "
                f"{-round_down(-100 * breach.detectable):g}%."
            )
    gains = map_to_gain(found.experiment_interval, found.baseline, found.coef)
    alone = verdict_of(gains, found.coef == found.baseline)
    return f"{words} From the experiment alone, the verdict is '{alone}'."
