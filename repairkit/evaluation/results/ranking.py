"""Settings ranked by their worst case over the states of a grid."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from repairkit.evaluation.execution.outcome import RANKED, STATUSES
from repairkit.evaluation.grid.keys import is_pipeline_key
from repairkit.evaluation.results.frame import RATIO, key_columns
from repairkit.evaluation.results.records import Records
from repairkit.validation import Array, check_choice, check_real

#: The rows of each setting, which is a pipeline's name with the parameters that it took.
_Entrants: TypeAlias = dict[Hashable, list[int]]


class _Contest(NamedTuple):
    """What settings must share to be ranked against each other."""

    budget: Hashable
    target: tuple[str, float | None]
    eta: float | None


class _Standing(NamedTuple):
    """How a setting did in a contest. It sorts by its first three fields, best first."""

    contest: int
    is_infeasible: bool
    worst_loss: float
    eta: float
    status: str
    worst_row: int
    worst_learning_row: int


def rank(
    records: Records, figure: str, greater_is_better: bool, in_bounds_only: bool, rtol: float
) -> pd.DataFrame:
    """Return the table of `Results.ranking`."""
    check_choice("figure", figure, records.layout.roles)
    figures, learning = records.figures(), records.layout.named("learning")
    losses = -figures[figure] if greater_is_better else figures[figure]
    mse, mse_se = figures[learning], figures[f"{learning}_se"]
    # A rule that is tuned to sit on its allowance must not be dropped for noise alone.
    least_mse = mse - 2 * np.minimum(mse_se, rtol * mse)
    rows, standings = records.rows, []
    for number, (contest, entrants) in enumerate(_contests(records, in_bounds_only).items()):
        states = {rows[at].scenario for own in entrants.values() for at in own}
        eta = contest.eta or math.nan
        for own in entrants.values():
            status = min((rows[at].outcome.status for at in own), key=STATUSES.index)
            if {rows[at].scenario for at in own} != states:
                status = "lacks_states"
            is_infeasible = status not in RANKED or bool(np.max(least_mse[own]) > eta)
            worst, worst_learning = own[np.argmax(losses[own])], own[np.argmax(mse[own])]
            standings.append(
                _Standing(number, is_infeasible, losses[worst], eta, status, worst, worst_learning)
            )
    if not standings:
        raise ValueError("in_bounds_only=True needs a state inside its bounds; the grid has none.")
    standings.sort(key=lambda standing: standing[:3])
    return _frame(records, figures, figure, pd.DataFrame(standings))


def _frame(
    records: Records, figures: dict[str, Array], figure: str, standings: pd.DataFrame
) -> pd.DataFrame:
    """Lead with the contest and the setting, and end with the state that gave the worst case."""
    layout, worst = records.layout, standings["worst_row"]
    rows = [records.rows[at] for at in worst]
    labels = key_columns(records.keys, rows)
    columns = {"contest": standings["contest"]}
    columns |= {key: labels[key] for key in layout.budget_fields if key in labels}
    columns |= {"eta": standings["eta"], "target": [row.target for row in rows]}
    columns |= {key: labels[key] for key in labels if key == "pipeline" or is_pipeline_key(key)}
    places = standings.groupby("contest").cumcount() + 1
    columns["rank"] = places.astype("Int64").mask(standings["is_infeasible"])
    columns |= {"feasible": ~standings["is_infeasible"], "status": standings["status"]}
    for end in "", "_se":
        columns[figure + end] = figures[figure + end][worst]
    for end in "", "_se":
        mse = figures[layout.named("learning") + end][standings["worst_learning_row"]]
        columns[RATIO + end] = mse / standings["eta"]
    columns["row"] = worst
    columns |= {f"worst_{key}": labels[key] for key in layout.state_fields if key in labels}
    return pd.DataFrame(columns)


def with_allowance(records: Records, eta: float) -> Records:
    """Return the records with one allowance for every row."""
    if "eta" in records.keys:
        raise ValueError(f"eta is for results whose grid has none; got {eta!r} beside the grid's.")
    eta = math.inf if eta == math.inf else check_real("eta", eta, above=0)
    return records._replace(rows=[row._replace(eta=eta) for row in records.rows])


def require_allowance(records: Records, ranked: pd.DataFrame, figure: str) -> None:
    """Refuse to name a winner where a learner could win by never repairing."""
    role = records.layout.roles[figure]
    for _, contest in ranked[ranked["eta"].isna()].groupby("contest"):
        rows = [records.rows[at] for at in contest["row"]]
        rewards_idling = role == "chance" or (
            role in ("assessment", "log_tail") and rows[0].target_follows_learner
        )
        if rewards_idling and len({row.learner for row in rows}) > 1:
            raise ValueError(
                f"With no allowance, the best {figure} belongs to a learner that never repairs. "
                f"Pass the largest learning MSE that you accept, as in best(eta=0.1), or "
                f"eta=math.inf to accept any."
            )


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
