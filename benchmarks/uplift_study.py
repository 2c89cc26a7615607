"""The error, coverage and power of `ModelRepair`, on simulated experiments of 300 and 1,500 rows.

Run as ``python -m benchmarks.uplift_study error`` or ``... coverage``, followed by any of suite,
varied, fresh, right and tuning. The error study needs the extra ``peers``. One experiment is scored
once for all corrections, by the steps of `ModelRepair.fit`. Each cell goes to stderr as it ends.
"""

import argparse
import sys
import zlib

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

from benchmarks.uplift_worlds import GROUPS
from repairkit import assess_model
from repairkit.uplift.default_correction import DefaultCorrection
from repairkit.uplift.encoding import Covariates
from repairkit.uplift.preparation import Preparation
from repairkit.uplift.regressor_correction import RegressorCorrection

SIZES = (300, 1500)
PENALTIES = np.logspace(-1, 6, 15)
REGRESSORS = {
    "ridge": Ridge(alpha=100),
    "trees": HistGradientBoostingRegressor(max_iter=15, max_depth=3, learning_rate=0.15),
}
#: Experiments in each cell. The slow and the cautious get fewer.
ERROR_DRAWS, ECONML_DRAWS = 60, 15
DRAWS = {"default": 400, "ridge": 300, "trees": 60, "targeting": 100, "by halves": 100}
#: One cell's coverage has a standard error of 1.1 points, so a sound 95% interval can show under
#: 93%. One that shows under CLOSE gets so many more experiments, and all of them count. So does a
#: lead over halves that is under CLEAR_LEAD.
CLOSE, CLEAR_LEAD, SECOND_LOOK = 0.94, 0.08, 1200
PUBLISHED = ["Kallus", "Kallus adjusted", "ridge alone", "isotonic"]
WITH_OUR_SCORES = ["Kallus, ours", "ridge alone, ours", "isotonic, ours"]


class Trial:
    """One experiment, scored, and the whole population's features."""

    def __init__(self, world, who, arguments, rng):
        self.world, self.who, self.arguments, self.rng = world, who, arguments, rng
        self.X, self.old = world.people[who], world.old[who]
        self.prepared = Preparation(
            Covariates(self.X, "experimental"),
            self.old,
            rng,
            treated=None,
            log=world.log,
            **arguments,
        )
        self.everyone = self.prepared.features(Covariates(world.people, "new"), world.old)

    def correct(self, name):
        scored = self.prepared.scored
        if name == "default":
            return DefaultCorrection(scored)
        return RegressorCorrection(scored, REGRESSORS[name], np.asarray, self.rng)


def trials(world, rows, draws):
    for draw in draws:
        rng = np.random.default_rng([zlib.crc32(world.name.encode()), rows, draw])
        try:
            yield draw, Trial(world, *world.experiment(rows, rng), rng)
        except ValueError as refusal:
            print(f"Refused in {world.name}: {refusal}")


def errors(trial, with_econml):
    world, X, old = trial.world, trial.X, trial.old
    y, t, p = (trial.arguments[name] for name in ("y", "treatment", "propensity"))
    inverse_chance = (t - p) / (p * (1 - p))
    # Adjusting by the old model's effect too makes these rivals a little stronger.
    rest = y - (t - p) * old
    adjusted = old + inverse_chance * (rest - cross_val_predict(RidgeCV(PENALTIES), X, rest))
    ours = trial.prepared.scored.scores

    def ridge(scores):
        return RidgeCV(PENALTIES).fit(X, scores).predict(world.people)

    def isotonic(scores):
        return IsotonicRegression(out_of_bounds="clip").fit(old, scores).predict(world.old)

    effects = {
        "default": trial.correct("default").predict(trial.everyone),
        "old": world.old,
        "Kallus": world.old + ridge(inverse_chance * y - old),
        "Kallus adjusted": world.old + ridge(adjusted - old),
        "ridge alone": ridge(adjusted),
        "isotonic": isotonic(adjusted),
        "Kallus, ours": world.old + ridge(ours - old),
        "ridge alone, ours": ridge(ours),
        "isotonic, ours": isotonic(ours),
    }
    if with_econml:
        effects["DRLearner"] = dr_learner(trial).fit(y, t, X=X).effect(world.people)
    return {name: world.error(values) for name, values in effects.items()}


def dr_learner(trial):
    from econml.dr import DRLearner
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import LogisticRegression

    return DRLearner(
        model_propensity=LogisticRegression()
        if np.ptp(trial.arguments["propensity"])
        else DummyClassifier(),
        model_regression=LGBMRegressor(num_leaves=8, n_jobs=1, verbose=-1),
        model_final=RidgeCV(PENALTIES),
        cv=5,
        random_state=0,
    )


def coverage(trial, wanted):
    world, found = trial.world, {}
    for name in (name for name in ("default", *REGRESSORS) if name in wanted):
        correction = trial.correct(name)
        new = correction.predict(trial.everyone)
        gain = correction.gain_over_old().at(0.95).interval
        found[name] = gain.covers(world.error(world.old) - world.error(new))
        if name != "default":
            continue
        found["improved"] = gain.low > 0
        found["falsely"] = gain.low > 0 and world.error(new) >= world.error(world.old)
        truth = world.error(trial.prepared.scored.average_effect) - world.error(new)
        found["constant"] = correction.gain_over_constant().at(0.95).interval.covers(truth)
        if "targeting" in wanted:
            switched = 1.0 * (new > world.cost) - (world.old > world.cost)
            value = correction.value_of_targeting(world.cost).at(0.95).interval
            found["targeting"] = value.covers(np.mean(switched * (world.truth - world.cost)))
    if "by halves" in wanted and not world.is_right:
        found["by halves"] = improved_by_halves(trial)
    return found


def improved_by_halves(trial):
    """Fit the default on one half of the units, and test it on the other."""
    world, who, arguments = trial.world, trial.who, trial.arguments
    units = np.arange(len(who)) if arguments["cluster"] is None else arguments["cluster"]
    first, second = (
        (who[rows], {name: at if at is None else at[rows] for name, at in arguments.items()})
        for rows in (units % 2 == 0, units % 2 == 1)
    )
    try:
        half = Trial(world, *first, trial.rng)
        who, held_out = second
        new = half.correct("default").predict(half.everyone.take(who))
        report = assess_model(world.old[who], new, world.people[who], log=world.log, **held_out)
    except ValueError:
        return np.nan
    return report.verdict == "improved"


def error_cell(world, rows):
    draws = trials(world, rows, range(ERROR_DRAWS))
    return [errors(trial, draw < ECONML_DRAWS) for draw, trial in draws]


def coverage_cell(world, rows):
    found = [
        coverage(trial, {name for name, draws in DRAWS.items() if draw < draws})
        for draw, trial in trials(world, rows, range(DRAWS["default"]))
    ]
    rates = pd.DataFrame(found).astype(float).mean()
    doubtful = {name for name in ("default", "constant", *REGRESSORS) if rates[name] < CLOSE}
    if rates["improved"] < min(rates.get("by halves", np.nan) + CLEAR_LEAD, 1 - CLEAR_LEAD):
        doubtful.add("by halves")
    if doubtful & {"constant", "by halves"}:
        doubtful.add("default")
    draws = DRAWS["default"] + np.arange(SECOND_LOOK if doubtful else 0)
    return found + [coverage(trial, doubtful) for _, trial in trials(world, rows, draws)]


def run_cells(worlds, measure):
    cells = {}
    for world in worlds:
        for rows in SIZES:
            cells[world.name, rows] = pd.DataFrame(measure(world, rows)).astype(float).mean()
            print(world.name, rows, cells[world.name, rows].round(4).to_dict(), file=sys.stderr)
    return pd.DataFrame(cells).T


def error_study(worlds):
    table = run_cells(worlds, error_cell)
    print(table.round(4).to_string())
    leads = table.drop(columns="default").div(table["default"], axis=0)
    with np.errstate(divide="ignore"):
        print("\nLead, as a geometric mean:", np.exp(np.log(leads).mean()).round(2).to_dict())
    for rivals in (PUBLISHED, WITH_OUR_SCORES):
        print(f"At worst {1 / leads[rivals].min(axis=None):.2f} times the best of", rivals)


def coverage_study(worlds):
    table = run_cells(worlds, coverage_cell)
    print((100 * pd.concat([table, table.agg(["min", "mean"])])).round(1).to_string())


if __name__ == "__main__":
    studies = {"error": error_study, "coverage": coverage_study}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("groups", nargs="*", default=["suite", "varied", "fresh", "right"])
    options = parser.parse_args()
    with threadpool_limits(1):
        for group in options.groups:
            print(f"\n{group}", flush=True)
            studies[options.study](GROUPS[group])
