"""Risks that a separate implementation of the model computed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from repairkit import Bounds, Evaluator, RepairPipeline, assessors, learners

REFERENCE = Path(__file__).parents[1] / "reference"


def rows_of(name):
    return pd.read_csv(REFERENCE / name).to_dict("records")


def evaluate(pipeline, row):
    grid = {key: [row[key]] for key in ("c", "h", "tau", "zeta", "m", "n", "k", "eta")}
    grid["bounds"] = [Bounds.paper(contamination=row["zeta"])]
    found = Evaluator({"rule": pipeline}, grid, random_state=0).run().frame.iloc[0]
    assert found["status"] == "ok"
    return found


class Algorithm1(learners.Learner):
    """DiagnosticAbstention as a user would write it."""

    def __init__(self, eta=None):
        self.eta = eta

    def repair(self, evidence):
        b, q, z = evidence.reference, evidence.squared_bias, evidence.k * self.eta
        slack = min(0.5, np.sqrt(np.log(z) / z))
        odds = np.maximum(1, 8 * q / (slack * self.eta))
        distance = np.maximum(0, np.sqrt(q) - np.sqrt(32 * np.log(odds) / evidence.k))
        shift = evidence.experimental_coef - b
        repairs = (q > (1 - slack) * self.eta) & (abs(shift) > distance)
        return np.where(repairs, b + np.sign(shift) * np.sqrt(q), b)


@pytest.mark.parametrize("row", rows_of("risks.csv"))
def test_risks(row):
    learner, assessor = getattr(learners, row["learner"]), getattr(assessors, row["assessor"])
    found = evaluate(RepairPipeline(learner(), assessor()), row)
    for name in ("learning_mse", "assessment_mse", "mean_gain"):
        error = np.hypot(found[f"{name}_se"], row[f"{name}_se"])
        assert abs(found[name] - row[name]) <= 4 * error, name
    for name in ("learning_mse", "assessment_mse"):
        assert found[f"{name}_se"] <= 1e-3 * found[name]


@pytest.mark.parametrize("learner", [learners.DiagnosticAbstention, Algorithm1])
@pytest.mark.parametrize("row", rows_of("tails.csv"))
def test_tails(row, learner):
    found = evaluate(RepairPipeline(learner(), assessors.PooledQ()), row)
    # The reference is good to about 0.1%, and so is the default rtol.
    for name in ("learning_mse", "assessment_mse"):
        assert found[name] == pytest.approx(row[name], rel=4e-3, abs=0)
    assert found["log_wrong_sign_mse"] == pytest.approx(row["log_wrong_sign_mse"], abs=0.012)
