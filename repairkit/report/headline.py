"""The opening of a report on one effect: what to use, and whether the repair helped.

It names no method and uses no symbol. It is ASCII, so that any terminal prints it.
"""

from typing import Any

import numpy as np

from repairkit.report.digits import Digits, percent, round_down
from repairkit.report.findings import Findings
from repairkit.report.subject import effect_of, rows_of

_VERDICTS = {
    "improved": "The repair improved on {baseline}: with {level} confidence, the new number is "
    "closer to the true effect.",
    "harmed": "The repair harmed the estimate: with {level} confidence, the new number is further "
    "from the true effect than {baseline} is.",
    "unchanged": "The number is unchanged: the repair kept {baseline}, so nothing was gained or "
    "lost.",
    "inconclusive": "The result is inconclusive: at {level} confidence, the data cannot tell "
    "whether the new number or {baseline} is closer to the true effect.",
}
_BASELINES = {"reference": "the old number", "experiment": "the estimate of the experiment alone"}
_NO_VERDICT = "The result is inconclusive, because no verdict can be given. {reason}"
_WEAK_ASSIGNMENT = "The assignment changed the treatment too little to put limits on its effect."
_STILL_OFF = " But it is still off: the experiment rejects it."


def headline(found: Findings) -> list[str]:
    """Return the opening paragraphs."""
    if found.evidence.shape:
        return [sentence(found)]
    opening = " ".join([advice(found), *rows_of(found.evidence.study)])
    if not np.isfinite(found.coef_interval.width):
        return [opening, sentence(found)]
    verdict = [*_rejections(found), sentence(found), *size_of_gain(found)]
    return [opening, *_reliance(found), " ".join(verdict)]


def coef_digits(found: Findings) -> Digits:
    """Return digits that suit the interval, and that tell the old number from the new."""
    evidence = found.evidence
    change = np.abs(found.coef - evidence.reference)
    return Digits(found.coef_interval.width, evidence.experimental_se, show=change)


def sentence(found: Findings) -> str:
    """Return the verdict of one data set, or the share of each verdict in a batch."""
    if not found.evidence.shape:
        return str(sentence_of_each(found))
    shares = (f"{verdict} in {np.mean(found.verdict == verdict):.1%}" for verdict in _VERDICTS)
    against = "" if found.against == "reference" else " against the experiment alone"
    return f"Of {len(found.verdict):,} draws, the verdict{against} is {', '.join(shares)}."


def sentence_of_each(found: Findings) -> Any:
    """Return the verdict of each draw as a sentence."""
    evidence = found.evidence
    sentences = np.empty(evidence.shape, dtype=object)
    for verdict, template in _VERDICTS.items():
        words = template.format(level=percent(found.level), baseline=_BASELINES[found.against])
        sentences[found.verdict == verdict] = words
        if verdict == "improved":
            sentences[(found.verdict == verdict) & found.rejects_repair] = words + _STILL_OFF
    is_unbounded = (found.verdict == "inconclusive") & np.isinf(found.coef_interval.width)
    for applies, reason in (
        (True, "The experiment has too few draws to rule out any value."),
        (evidence.study.first_stage is not None, _WEAK_ASSIGNMENT),
        (np.logical_not(evidence.has_experiment), "There is no experiment to judge the repair by."),
        (bool(evidence.no_verdict_reason), evidence.no_verdict_reason),
    ):
        sentences[is_unbounded & applies] = _NO_VERDICT.format(reason=reason)
    return sentences[()]


def advice(found: Findings) -> str:
    """Return the number to use, its interval and what it is the effect of."""
    evidence, thetas = found.evidence, found.coef_interval
    effect = effect_of(evidence.study)
    if not np.isfinite(thetas.width):
        return f"These data support no number for {effect}."
    digits = Digits(thetas.width)
    number = found.recommended
    words = (
        f"{'Keep' if number == evidence.reference else 'Use'} {digits.write(number)} "
        f"({percent(found.level)} interval: {digits.span(thetas)}) as {effect}."
    )
    if number == evidence.reference:
        return words
    if number != found.coef:
        is_alone = number == evidence.experimental_coef
        source = _BASELINES["experiment"] if is_alone else "the middle of the interval"
        words += f" It is {source}, since the repair lies outside the interval."
    if thetas.covers(evidence.reference):
        words += " The old number lies in that interval too, so the data do not demand a change."
    return words


def _reliance(found: Findings) -> list[str]:
    if not found.uses_variance_channel:
        return []
    alone, gives = found.experiment_interval, "no interval"
    if np.isfinite(alone.width):
        digits = Digits(alone.width)
        gives = f"{digits.write(found.evidence.experimental_coef)} ({digits.span(alone)})"
    return [
        "That interval and the verdict rely on what you declared about the noise in the two "
        f"samples; see below. The experiment alone gives {gives}."
    ]


def _rejections(found: Findings) -> list[str]:
    if not np.isfinite(found.experiment_interval.width):
        return []
    reference, digits = found.evidence.reference, coef_digits(found)
    old, new = (
        f"the old number, {digits.write(reference)}",
        f"the new number, {digits.write(found.coef)}",
    )
    rejects = bool(found.rejects_reference), bool(found.rejects_repair)
    if found.coef == reference:
        return [f"The experiment {'rejects' if rejects[0] else 'does not reject'} {old}."]
    rejected = {
        (True, True): f"both {old}, and {new}",
        (True, False): f"{old}, but not {new}",
        (False, True): f"{new}, but not {old}",
        (False, False): f"neither {old}, nor {new}",
    }
    return [f"The experiment rejects {rejected[rejects]}."]


def size_of_gain(found: Findings) -> list[str]:
    """Return the gain in terms that a reader can picture."""
    share = found.share_removed
    if found.verdict == "improved":
        # The lower end is below 1, but may have been rounded to it.
        least, most = min(round_down(100 * share.low), 99), -round_down(-100 * share.high)
        if most < 100:
            return [f"The repair removes {least:g}% to {most:g}% of the squared error."]
        return [f"The repair removes at least {least:g}% of the squared error."]
    if found.verdict == "harmed":
        least = round_down(-100 * share.high)
        return [f"The repair adds at least {least:,.10g}% to the squared error."]
    if found.verdict == "unchanged":
        return []
    new, old = (
        coef_digits(found).write(max(np.abs(coef - end) for end in found.coef_interval))
        for coef in (found.coef, found.baseline)
    )
    other = _BASELINES[found.against]
    return [f"The new number may be off by up to {new}, and {other} by up to {old}."]
