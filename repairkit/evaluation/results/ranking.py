"""Settings ranked by their worst case over the states of a grid."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from repairkit.evaluation.execution.outcome import STATUSES
from repairkit.evaluation.grid.keys import is_pipeline_key
from repairkit.evaluation.results.frame import RATIO, key_columns
from repairkit.evaluation.results.records import Records
from repairkit.validation import check_choice

#: The rows of each setting, which is a pipeline's name with the parameters that it took.
_Entrants: TypeAlias = dict[Hashable, list[int]]


class _Contest(NamedTuple):
    """What settings must share to be ranked against each other."""

    budget: Hashable
    target: tuple[str, float | None]
    eta: float | None


def rank(
    records: Records, figure: str, greater_is_better: bool, in_bounds_only: bool, rtol: float
) -> pd.DataFrame:
    """Return the table of `Results.ranking`."""
    keys, layout, _, rows = records
    check_choice("figure", figure, layout.roles)
    figures, learning = records.figures(), layout.named("learning")
    losses = -figures[figure] if greater_is_better else figures[figure]
    mse, mse_se = figures[learning], figures[f"{learning}_se"]
    # A rule that is tuned to sit on its allowance must not be dropped for noise alone.
    least_mse = mse - 2 * np.minimum(mse_se, rtol * mse)
    entries = []
    for number, (contest, entrants) in enumerate(_contests(records, in_bounds_only).items()):
        states = {rows[at].scenario for own in entrants.values() for at in own}
        eta = contest.eta or np.nan
        for own in entrants.values():
            status = min((rows[at].outcome.status for at in own), key=STATUSES.index)
            if {rows[at].scenario for at in own} != states:
                status = "lacks_states"
            feasible = status in ("ok", "max_draws") and not np.max(least_mse[own]) > eta
            worst, slowest = own[np.argmax(losses[own])], own[np.argmax(mse[own])]
            entries.append((number, not feasible, losses[worst], eta, status, worst, slowest))
    if not entries:
        raise ValueError("in_bounds_only=True needs a state inside its bounds; the grid has none.")
    entries.sort(key=lambda entry: entry[:3])
    numbers, infeasible, _, etas, statuses, worsts, slowests = map(
        np.array, zip(*entries, strict=True)
    )
    labels = key_columns(keys, [rows[at] for at in worsts])
    places = np.arange(len(numbers)) - np.searchsorted(numbers, numbers) + 1
    columns = {"contest": numbers} | {
        key: labels[key] for key in layout.budget_fields if key in keys
    }
    columns.update(eta=etas, target=[rows[at].target for at in worsts])
    columns |= {key: labels[key] for key in labels if key == "pipeline" or is_pipeline_key(key)}
    columns["rank"] = pd.arrays.IntegerArray(places, mask=infeasible)
    columns.update(feasible=~infeasible, status=statuses)
    columns |= {figure + end: figures[figure + end][worsts] for end in ("", "_se")}
    columns |= {RATIO: mse[slowests] / etas, f"{RATIO}_se": mse_se[slowests] / etas, "row": worsts}
    columns |= {f"worst_{key}": labels[key] for key in layout.state_fields if key in keys}
    return pd.DataFrame(columns)


def _contests(records: Records, in_bounds_only: bool) -> dict[_Contest, _Entrants]:
    contests: dict[_Contest, _Entrants] = defaultdict(lambda: defaultdict(list))
    for position, row in enumerate(records.rows):
        if row.in_bounds or not in_bounds_only:
            budget = tuple(map(row.values.get, records.layout.budget_fields))
            contest = _Contest(budget, (row.target, row.power), row.eta)
            contests[contest][row.name, frozenset(row.params.items())].append(position)
    # Where the grid has no eta, a learner without one is ranked under the eta of each rival.
    merged = set()
    for contest, entrants in contests.items():
        without_eta = contest._replace(eta=None)
        is_own = all("eta" not in records.rows[own[0]].values for own in entrants.values())
        if contest.eta is not None and is_own and without_eta in contests:
            entrants.update(contests[without_eta])
            merged.add(without_eta)
    return {contest: entrants for contest, entrants in contests.items() if contest not in merged}
