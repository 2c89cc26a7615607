"""Settings ranked by their worst case over the states of a grid."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from repairkit.evaluation.grid import is_part_key
from repairkit.evaluation.table import RATIO, Record, Table, column
from repairkit.model.bounds import Bounds
from repairkit.validation import check_choice

_STATE_KEYS = ("c", "h", "tau", "zeta")
#: From the worst to the best.
_STATUSES = ("failed", "not_run", "max_draws", "ok")
#: The rows of each setting, which is a pipeline's name with the parameters that it took.
_Field: TypeAlias = dict[Hashable, list[int]]


class _Contest(NamedTuple):
    """What settings must share to be ranked against each other."""

    budget: tuple[int, int, int, Bounds]
    target: tuple[str, float | None]
    eta: float | None


def rank(
    table: Table, figure: str, greater_is_better: bool, in_bounds_only: bool, rtol: float
) -> pd.DataFrame:
    """Return the table of `Results.ranking`."""
    check_choice("figure", figure, table.figures)
    values, errors = table.figure(figure)
    losses = -values if greater_is_better else values
    mse, mse_se = table.figure("learning_mse")
    # A rule that is tuned to sit on its allowance must not be dropped for noise alone.
    least_mse = mse - 2 * np.minimum(mse_se, rtol * mse)
    records, entries = table.records, []
    for number, (contest, field) in enumerate(_contests(records, in_bounds_only).items()):
        states = {records[at].scenario for rows in field.values() for at in rows}
        eta = contest.eta or np.nan
        standing = []
        for rows in field.values():
            worst, slowest = rows[np.argmax(losses[rows])], rows[np.argmax(mse[rows])]
            status = min((records[at].outcome.status for at in rows), key=_STATUSES.index)
            if {records[at].scenario for at in rows} != states:
                status = "lacks_states"
            is_known = status in ("ok", "max_draws")
            standing.append(
                {
                    "contest": number,
                    "eta": eta,
                    "target": contest.target[0],
                    "rank": np.nan,
                    "feasible": is_known and not np.max(least_mse[rows]) > eta,
                    "status": status,
                    figure: values[worst],
                    f"{figure}_se": errors[worst],
                    RATIO: mse[slowest] / eta,
                    f"{RATIO}_se": mse_se[slowest] / eta,
                    "row": worst,
                }
            )
        standing.sort(key=lambda entry: (not entry["feasible"], losses[entry["row"]]))
        for place, entry in enumerate(standing, 1):
            entry["rank"] = place if entry["feasible"] else np.nan
        entries += standing
    if not entries:
        raise ValueError("in_bounds_only=True needs a state inside its bounds; the grid has none.")
    return _frame(table, entries)


def _contests(records: list[Record], in_bounds_only: bool) -> dict[_Contest, _Field]:
    contests: dict[_Contest, _Field] = defaultdict(lambda: defaultdict(list))
    for position, row in enumerate(records):
        scenario = row.scenario
        if scenario.in_bounds or not in_bounds_only:
            budget = scenario.m, scenario.n, scenario.k, scenario.bounds
            contest = _Contest(budget, (row.target, row.power), row.eta)
            contests[contest][row.name, frozenset(row.params.items())].append(position)
    # A learner without an allowance competes under each one that its rivals brought along.
    hosted = set()
    for contest, field in contests.items():
        guests = contest._replace(eta=None)
        is_own = all("eta" not in records[rows[0]].values for rows in field.values())
        if contest.eta is not None and is_own and guests in contests:
            field.update(contests[guests])
            hosted.add(guests)
    return {contest: field for contest, field in contests.items() if contest not in hosted}


def _frame(table: Table, entries: list[dict[str, Any]]) -> pd.DataFrame:
    """Lead with the contest and the setting, and end with the state that gave the worst case."""
    rows = [table.records[entry["row"]] for entry in entries]
    keys = table.key_columns(rows)
    scores = {name: [entry[name] for entry in entries] for name in entries[0]}
    columns = {"contest": scores.pop("contest")}
    columns.update({name: column([getattr(row.scenario, name) for row in rows]) for name in "mnk"})
    if "bounds" in keys:
        columns["bounds"] = keys["bounds"]
    columns.update({name: scores.pop(name) for name in ("eta", "target")})
    columns.update({key: keys[key] for key in keys if key == "pipeline" or is_part_key(key)})
    columns.update(scores)
    columns.update({f"worst_{key}": keys[key] for key in _STATE_KEYS if key in keys})
    return pd.DataFrame(columns).astype({"rank": "Int64"})
