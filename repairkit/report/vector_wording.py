"""A report on many effects, in plain words."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from repairkit.inference.bias.pattern import Pattern, find_pattern
from repairkit.model.labelled import name_some
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.report.digits import percent
from repairkit.tables.reading.column import count_of

BASELINES = {"reference": "the old numbers", "experiment": "the experiment alone"}
_VERDICTS = {
    "improved": "The repair improved on {baseline}: with {level} confidence, the new numbers are "
    "closer to the true effects on the whole.",
    "harmed": "The repair did worse than {baseline}: with {level} confidence, the new numbers are "
    "further from the true effects on the whole.",
    "unchanged": "The repair is the same as {baseline}, so nothing was gained or lost.",
    "inconclusive": "Against {baseline} the result is inconclusive: at {level} confidence, the "
    "data cannot tell which is closer to the true effects.",
}
#: Outside these factors, "overstates by so many percent" is harder to picture than the line.
_LEAST_FACTOR, _MOST_FACTOR = 0.2, 5.0


def verdict_sentence(verdict: str, against: str, level: float) -> str:
    """Return one verdict as a sentence."""
    return _VERDICTS[verdict].format(baseline=BASELINES[against], level=percent(level))


def subject(evidence: VectorEvidence, only_tested: bool) -> str:
    """Return a phrase such as "the 8 effects of 'arm' on 'spend' in the log's population"."""
    study = evidence.study
    of = "" if study.treatment is None else f" of '{study.treatment}' on '{study.outcome}'"
    count, noun = len(evidence.labels), "effect"
    if only_tested and not evidence.is_tested.all():
        count, noun = int(evidence.is_tested.sum()), "tested effect"
    return f"the {count_of(count, noun) if count > 1 else noun}{of} in {study.population}"


def label_text(label: Hashable) -> str:
    """Return a label as a table or a plot shows it."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def most_important(effects: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the rows that there is room to show, in their own order."""
    return effects.iloc[np.sort(np.argsort(-effects.importance.to_numpy(), kind="stable")[:count])]


def finding(evidence: VectorEvidence) -> str:
    """Return what the experiment shows about the bias of the old numbers."""
    source = "reference" if evidence.has_own_reference else "log"
    if len(evidence.pairs.importance) == 1:
        return f"One tested effect cannot show a pattern in the errors of the {source}."
    pattern = find_pattern(evidence)
    sentences = [*_trend(pattern, source)]
    if pattern.bends:
        sentences.append(
            f"The error of the {source} bends: no one line fits small and large effects."
        )
    if len(pattern.features):
        names = name_some([evidence.feature_names[at] for at in pattern.features])
        sentences.append(f"The error of the {source} varies with {names}.")
    opening = "Beyond that, it" if sentences else f"The {source}"
    if len(pattern.outliers):
        sentences.append(
            f"{opening} is far off for {name_some(evidence.labels[pattern.outliers])}."
        )
    elif math.isinf(pattern.scatter):
        sentences.append(f"{opening} is far off, in no pattern that would help.")
    elif pattern.scatter:
        sentences.append(f"{opening} is typically off by about {_about(pattern.scatter)}.")
    elif len(pattern.misses) and not sentences:
        names = name_some(evidence.labels[pattern.misses])
        sentences.append(f"{opening} is off for {names}, in no clear pattern.")
    return " ".join(sentences) or f"The experiment shows no clear pattern of error in the {source}."


def _trend(pattern: Pattern, source: str) -> Iterator[str]:
    shift, factor = pattern.shift, pattern.factor
    if factor == 1:
        if shift:
            side = "high" if shift < 0 else "low"
            yield f"The {source} is too {side} by about {_about(abs(shift))} across the effects."
    elif not shift and _LEAST_FACTOR < factor < _MOST_FACTOR:
        verb = "overstates" if factor < 1 else "understates"
        excess = _about(100 * abs(1 / factor - 1))
        yield f"On average, the {source} {verb} effects by about {excess}%."
    else:
        plus = f", {'plus' if shift > 0 else 'minus'} {_about(abs(shift))}" if shift else ""
        # Two digits of the distance from 0 or from 1, so that the factor never reads as either.
        nearest = float(factor > 1 / 2)
        times = f"{nearest + float(f'{factor - nearest:.2g}'):.10g}"
        yield f"The true effects are about {times} times those of the {source}{plus}."


def _about(value: float) -> str:
    """Return a number to two digits."""
    return f"{float(f'{value:.2g}'):,.10g}"


def extrapolation_note(evidence: VectorEvidence) -> Iterator[str]:
    """Yield what a reader must know about the effects that were not tested."""
    untested = evidence.labels[np.logical_not(evidence.is_tested)]
    if len(untested):
        yield (
            f"Not tested: {name_some(untested)}. The repair and interval of an untested effect are "
            "extrapolated: they hold only if its error is like those of the tested ones. It is "
            "left out of the gain and the verdict."
        )
