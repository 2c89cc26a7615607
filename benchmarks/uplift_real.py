"""`ModelRepair` on two public experiments: its own verdict, and that of rows it did not see.

Run as ``python -m benchmarks.uplift_real FOLDER``. The folder holds hillstrom.csv.gz (Kevin
Hillstrom's MineThatData e-mail trial, 2008) and wsc_math.csv (Keller and others' WSCdata, with a
column ``sample`` that is "obs" or "exp").
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from repairkit import ModelRepair, assess_model


def hillstrom(folder, outcome):
    """The women's e-mail. The log mostly mailed recent buyers, and recency is then hidden."""
    rows = pd.read_csv(folder / "hillstrom.csv.gz").query("segment != 'Mens E-Mail'")
    rows = rows.sample(frac=1, random_state=0)
    rows = rows.assign(t=rows.segment != "No E-Mail", y=rows[outcome])
    log = rows[:20_000]
    is_usual = log.t == (log.recency <= 4)
    log = log[is_usual | (np.random.default_rng(0).random(len(log)) < 0.1)]
    columns = ["history", "mens", "womens", "zip_code", "newbie", "channel"]
    return log, rows[20_000:26_000], rows[26_000:], columns


def maths_training(folder):
    """People in the log chose their own training."""
    rows = pd.read_csv(folder / "wsc_math.csv").sample(frac=1, random_state=0)
    rows = rows.assign(t=rows.mathGrp, y=rows.mathPost)
    trial = rows[rows["sample"] == "exp"]
    return rows[rows["sample"] == "obs"], trial[:250], trial[250:], list(rows.loc[:, :"mathPre"])


def judge(name, log, experiment, unseen, columns):
    numbers = pd.get_dummies(log[columns])
    arms = [
        RandomForestRegressor(50, min_samples_leaf=20, random_state=0).fit(
            numbers[rows], log.y[rows]
        )
        for rows in (log.t == 0, log.t == 1)
    ]

    def old(X):
        X = pd.get_dummies(X).reindex(columns=numbers.columns, fill_value=0)
        return arms[1].predict(X) - arms[0].predict(X)

    repair = ModelRepair(old).fit(
        experiment[columns], experiment.y, treatment=experiment.t, log=(log[columns], log.y, log.t)
    )
    later = assess_model(
        old, repair, unseen[columns], unseen.y, treatment=unseen.t, log=repair.log_model_
    )
    own = repair.assess()
    print(f"\n{name}. {own.changes}")
    for rows, report in ((f"{len(experiment):,} own", own), (f"{len(unseen):,} unseen", later)):
        low, high = report.gain_interval
        print(
            f"  {rows} rows: gain {report.estimate:.3g} ({low:.3g} to {high:.3g}), {report.verdict}"
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for outcome in ("visit", "spend"):
        judge(f"Hillstrom, {outcome}", *hillstrom(folder, outcome))
    judge("Maths training", *maths_training(folder))
