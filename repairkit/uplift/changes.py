"""How the new model differs from the old, in words."""

from collections.abc import Hashable, Iterator

import numpy as np

from repairkit.report.digits import Digits
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array

#: A kind of change is named if it is this share of the whole squared change.
_WORTH_NAMING = 0.1
_MOST_NAMED = 3
#: Under this many standard errors of the average effect, a change is said to be almost none.
_SLIGHT = 0.5
#: A dependence is called weaker or stronger if its size changed by this share of its whole change.
_IN_SIZE = 0.5
_ON_COLUMNS = {-1: "relies less on", 1: "relies more on", 0: "depends differently on"}
_ON_THE_REST = {-1: "smooths out fine detail", 1: "adds fine detail", 0: "changes the fine detail"}


def describe_changes(scored: ScoredExperiment, new: Array, standard_error: float) -> str:
    """Return what moved: the level, the spread, and the dependence on columns."""
    shares, old = scored.experiment.shares, scored.features.reference
    size, digits = np.sqrt(shares @ (new - old) ** 2), Digits(10 * standard_error)
    if not size:
        return "The new model makes the same predictions as the old."
    typical = f"a typical prediction by {digits.write(size)}"
    if size < _SLIGHT * standard_error:
        return f"The new model is almost the old one: it moves {typical}."
    means = [shares @ effects for effects in (old, new)]
    spreads = [np.sqrt(shares @ (at - shares @ at) ** 2) if np.ptp(at) else 0 for at in (old, new)]
    least = np.sqrt(_WORTH_NAMING) * size
    findings = [
        f"{verbs[int(after > before)]} from {digits.write(before)} to {digits.write(after)}"
        for (before, after), verbs in (
            (means, ("lowers the average effect", "raises the average effect")),
            (spreads, ("narrows the spread of effects", "widens the spread of effects")),
        )
        if abs(after - before) > least
    ]
    if scored.features.sources:
        findings += _changed_pieces(scored, new, least)
    return f"The new model moves {typical}." + (f" It {_listed(findings)}." if findings else "")


def _changed_pieces(scored: ScoredExperiment, new: Array, least: float) -> Iterator[str]:
    basis = scored.basis
    before, after = (
        _split(scored, at[basis.sample_rows]) for at in (scored.features.reference, new)
    )
    moved = {names: np.std(after[names] - before[names]) for names in before}
    largest = sorted((at for at in moved if moved[at] > least), key=lambda at: -moved[at])
    growth = {at: (after[at].std() - before[at].std()) / moved[at] for at in largest[:_MOST_NAMED]}
    sides = {
        at: int(np.sign(share)) if abs(share) > _IN_SIZE else 0 for at, share in growth.items()
    }
    if () in sides:
        yield _ON_THE_REST[sides.pop(())]
    for side, verb in _ON_COLUMNS.items():
        if named := [" with ".join(map(repr, at)) for at in sides if sides[at] == side]:
            yield f"{verb} {_listed(named)}"


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _split(scored: ScoredExperiment, effects: Array) -> dict[tuple[Hashable, ...], Array]:
    """Return each piece's values, and under no name what the pieces leave."""
    basis = scored.basis
    pieces = {names: coefs @ basis.sample for names, coefs in basis.pieces(effects).items()}
    return pieces | {(): effects - sum(pieces.values())}
