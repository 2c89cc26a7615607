"""The suite on channels whose variances do not keep the identity V = τ + h²."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from repairkit import Bounds, RepairPipeline, SignBlindScenario
from repairkit.assessors import PlugIn, PooledQ
from repairkit.learners import DiagnosticAbstention, ProjectedFallback
from repairkit.minimax import sign_bound
from repairkit.paper.comparison import direction
from repairkit.paper.pictures import level_guide, new_figure
from repairkit.paper.suite import ALLOWANCE, CUBIC_BUDGET, SuiteResult, SuiteRunner
from repairkit.plotting import RiskDisplay

#: Each is 2 at h = 0, and stays within V* = 4.
_VARIANCES = {
    "2 + h²": lambda size: 2 + size**2,
    "2 + |h|": lambda size: 2 + size,
    "2 + h²/4": lambda size: 2 + size**2 / 4,
    "2 − h²": lambda size: 2 - size**2,
}


def sign_blind(runner: SuiteRunner) -> SuiteResult:
    """Any sign-blind channels.

    The 1/k² floor holds when the cheap variance is any function of |h| and the diagnostic variance
    v is another, with an exponent of at most 2/v(0). We take four functions. On the left each is v,
    in sign_bound at z = 8. On the right each is the cheap variance, with v = 2 + h², k = 1024 and
    z = 16: there the gate moves by √Q, which is |h| only for the first function.
    """
    floors = pd.DataFrame(
        {"pipeline": name, "k": k, "target": "gain", "status": "ok"}
        | {"scaled_bound": k**2 * sign_bound(8 / k, k, variance)}
        for name, variance in _VARIANCES.items()
        for k in (4**power for power in range(4, 11))
    )
    k, z = 2**40, 512
    exponents = [-math.log(k**2 * sign_bound(z / k, k, each)) / z for each in _VARIANCES.values()]
    risks = _risks(runner)
    gate = risks[risks["pipeline"] == "gate"]

    figure, axes = new_figure(columns=2)
    RiskDisplay.from_results(floors, "k", "scaled_bound", by=[], ax=axes[0])
    axes[0].set(title="The floor survives", ylabel="k² × sign_bound", ylim=(0, None))
    axes[0].ticklabel_format(axis="y", scilimits=(0, 0), useMathText=True)
    by_function = gate.assign(pipeline=gate["function"])
    RiskDisplay.from_results(by_function, "h", "learning_ratio", by=[], ax=axes[1])
    level_guide(axes[1], 1, "the allowance")
    axes[1].set(title="The gate breaks", xscale="linear", yscale="linear")

    last = floors.loc[floors["k"] == floors["k"].max(), "scaled_bound"]
    comparisons = [
        direction(
            "k² × the lower bound at z = 8",
            "stays above 0",
            f"at least {floors['scaled_bound'].min():.1e}, and {last.mean():.1e} at k = 2²⁰",
            "one limit for all four, within 10%",
            0 < last.max() < 1.1 * last.min(),
        ),
        direction(
            f"−log(k² × the lower bound) / z, at z = {z} and k = 2⁴⁰",
            "at most 2/v(0) = 1, as z grows",
            f"at most {max(exponents):.2f}",
            "under 1.25",
            max(exponents) < 1.25,
        ),
    ]
    largest = risks.groupby(["pipeline", "function"], sort=False)["learning_ratio"].max()
    remark = (
        "The gate's largest learning MSE / η on this grid is "
        + ", ".join(f"{ratio:.2g} for {name}" for name, ratio in largest["gate"].items())
        + f". The projected fallback's is at most {largest['fallback'].max():.2g} for all four."
    )
    return SuiteResult(pd.concat([floors, risks], ignore_index=True), figure, comparisons, remark)


def _risks(runner: SuiteRunner) -> pd.DataFrame:
    # Passing the functions' values puts them in the table.
    variances: dict[str, Callable[..., float]] = {
        "cheap_variance": lambda function, h: _VARIANCES[function](h),
        "diagnostic_variance": lambda h: 2 + h**2,
    }
    return runner.evaluate(
        {
            "gate": RepairPipeline(DiagnosticAbstention(), PooledQ()),
            "fallback": RepairPipeline(ProjectedFallback(), PlugIn()),
        },
        {
            "function": list(_VARIANCES),
            "h": np.linspace(0, 0.5, 11).round(2).tolist(),
            "k": [1024],
            "z": [16],
            # The rules are told that the identity holds, which most of these states break.
            "bounds": [Bounds.paper()],
        },
        derive=CUBIC_BUDGET | ALLOWANCE | variances,
        scenario=SignBlindScenario,
        rtol=1e-2,
    ).frame
