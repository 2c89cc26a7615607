"""The suite on policies that see their past."""

import math

import numpy as np
import pandas as pd

from repairkit import RepairPipeline
from repairkit.assessors import PlugIn, Posterior
from repairkit.learners import SoftAbstention
from repairkit.minimax import lower_bound
from repairkit.paper.comparison import direction
from repairkit.paper.pictures import new_figure, risk_panels
from repairkit.paper.suite import CUBIC_BUDGET, Search, SuiteResult, SuiteRunner, rows_of
from repairkit.policies import AdaptiveCapped, Reservoir, StopWhenSignClear

_DIRECT, _RESERVOIR = "adaptive, sampled directly", "adaptive, from the reservoir"
_LOSSES = {"learning_mse": "learning_loss", "assessment_mse": "assessment_loss"}
#: Early stops give the assessment loss a heavy tail, so fewer draws understate its error.
_DRAWS = 100_000


def reservoir(runner: SuiteRunner) -> SuiteResult:
    """The reservoir against direct sampling.

    Fixed direct data with one more cheap draw can simulate any adaptive policy. Ours stops once
    the sign is clear at 80%, under a cap of k = 64, and its clipped mean is assessed by plug-in.
    The construction of the reservoir is ours. The fixed design shows what stopping changes.
    """
    rule = StopWhenSignClear(0.8, block=8, growth=0.25)
    adaptive = RepairPipeline(assessor=PlugIn(), policy=AdaptiveCapped(rule))
    results = runner.evaluate(
        {_DIRECT: adaptive, "fixed design": RepairPipeline(assessor=PlugIn())},
        {"h": [0, 0.25, 0.5, 0.75, 1], "k": [64]},
        derive=CUBIC_BUDGET,
        rtol=0.01,
    )
    direct = rows_of(results.frame, _DIRECT)
    # The risk engine takes the two laws to be equal and skips the reservoir, but replay runs it.
    from_reservoir = RepairPipeline(assessor=PlugIn(), policy=Reservoir(rule))
    draws = {row: results.replay(row, _DRAWS, pipeline=from_reservoir) for row in direct.index}
    replayed = direct[["h", "k", "m", "n", "target", "status"]].assign(pipeline=_RESERVOIR)
    for mse, loss in _LOSSES.items():
        replayed[mse] = [each[loss].mean() for each in draws.values()]
        replayed[f"{mse}_se"] = [each[loss].sem() for each in draws.values()]
    frame = pd.concat([results.frame, replayed], ignore_index=True)
    errors = [f"{mse}_se" for mse in _LOSSES]
    differences = (direct[list(_LOSSES)] - replayed[list(_LOSSES)]).to_numpy()
    gap = np.abs(differences / np.hypot(direct[errors], replayed[errors]).to_numpy()).max()
    figure, _ = risk_panels(frame, "h", dict.fromkeys(_LOSSES))
    quantity = "Largest gap between the two, over both MSEs and five values of h"
    found = f"{gap:.1f} standard errors"
    return SuiteResult(frame, figure, [direction(quantity, "none", found, "under 4", gap < 4)])


def adapting(runner: SuiteRunner) -> SuiteResult:
    """How much adapting can gain.

    By the reservoir, a lower bound for the fixed design with one more cheap draw holds for every
    adaptive policy that takes all m observational draws. We set that bound below the worst case of
    one rule of ours under the fixed design, at the allowance that this rule keeps: about 16/k.
    """
    fixed = runner.worst_cases(
        Search(
            "fixed design, soft abstention",
            RepairPipeline(SoftAbstention(threshold=math.sqrt(15 / k)), Posterior()),
            k**3,
            k,
        )
        for k in (64, 1024)
    )
    fixed["eta"] = fixed["learning_mse"]
    bounds = fixed[["k", "m", "eta", "target"]].assign(
        pipeline="lower bound for every adaptive policy", status="ok"
    )
    bounds["assessment_mse"] = [
        lower_bound(eta, m, m, k, adaptive=True, random_state=runner.seed).assessment_mse
        for eta, m, k in fixed[["eta", "m", "k"]].itertuples(index=False)
    ]
    factors = fixed["assessment_mse"] / bounds["assessment_mse"]
    frame = pd.concat([fixed, bounds], ignore_index=True)
    frame["scaled_mse"] = frame["assessment_mse"] * frame["k"] ** 2
    figure, ax = new_figure()
    for side, (name, rows) in enumerate(frame.groupby("pipeline")):
        positions = np.arange(len(rows)) + 0.4 * side - 0.2
        bars = ax.bar(positions, rows["scaled_mse"], 0.38, color=("C0", "0.6")[side], label=name)
        ax.bar_label(bars, fmt="%.3g")
    ax.set_xticks(range(len(fixed)), [f"k = {k}" for k in fixed["k"]])
    ax.set_ylabel("k² × worst assessment MSE")
    ax.spines[["top", "right"]].set_visible(False)
    comparison = direction(
        "The most by which adapting could divide the worst MSE, at k = 64 and 1024",
        "a constant",
        " and ".join(f"{factor:.2f}" for factor in factors),
        "from 1 to 2 at both",
        factors.between(1, 2).all(),
    )
    remark = "The factor includes the slack of the bound and of the rule, so the true gain is less."
    return SuiteResult(frame, figure, [comparison], remark)
