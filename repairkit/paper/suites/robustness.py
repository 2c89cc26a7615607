"""The suites that break the clean, rich model."""

import pandas as pd

from repairkit import Bounds, RepairPipeline
from repairkit.assessors import PooledQ, Projected
from repairkit.learners import DiagnosticAbstention, ProjectedFallback
from repairkit.paper.comparison import Comparison, at_most_one, direction, relative
from repairkit.paper.pictures import level_guide, new_figure, risk_panels
from repairkit.paper.suite import ALLOWANCE, CUBIC_BUDGET, Search, SuiteResult, SuiteRunner, rows_of
from repairkit.plotting import FeasibilityDisplay

_MAGNITUDE, _DIAGNOSTIC, _FALLBACK = "magnitude gate", "diagnostic gate", "projected fallback"
_DECLARED = {"bounds": lambda zeta: Bounds.paper(contamination=zeta)}
_BUDGETS = {"k": lambda k: k, "8k": lambda k: 8 * k, "k²": lambda k: k**2, "k³": lambda k: k**3}


def _pipelines(eta: float | None = None) -> dict[str, RepairPipeline]:
    return {
        _MAGNITUDE: RepairPipeline(DiagnosticAbstention(eta, gate=False), PooledQ()),
        _DIAGNOSTIC: RepairPipeline(DiagnosticAbstention(eta), PooledQ()),
        _FALLBACK: RepairPipeline(ProjectedFallback(eta), Projected()),
    }


def contamination(runner: SuiteRunner) -> SuiteResult:
    """Contamination, the fallback and projection.

    At h = 0 there is no bias, but a contamination ζ = γ above η looks like one. The paper's limits
    hold for any such γ. We take γ = 0.3 and η = 1/16, and read them at k = 65536. The picture shows
    the other rules' worst cases over the class with Δ = 0.3. The fallback and the projection are
    our constructions, built to meet the paper's guarantees.
    """
    eta, gamma, counts = 1 / 16, 0.3, [2**8, 2**12, 2**16]
    pipelines = _pipelines(eta)
    pipelines["fallback, Q not projected"] = RepairPipeline(ProjectedFallback(eta), PooledQ())
    unbiased = runner.evaluate(
        {f"{_MAGNITUDE}, at h = 0": pipelines.pop(_MAGNITUDE)},
        {"h": [0], "zeta": [gamma], "k": counts[-1:]},
        derive=CUBIC_BUDGET | _DECLARED,
    ).frame
    worst = runner.worst_cases(
        Search(name, pipeline, k**3, k, gamma)
        for name, pipeline in pipelines.items()
        for k in counts
    )
    worst["learning_ratio"] = worst["learning_mse"] / eta
    limit, largest = unbiased.iloc[0], rows_of(worst, _FALLBACK)["learning_ratio"].max()
    labels = {"learning_ratio": "Worst learning MSE / η", "assessment_mse": "Worst assessment MSE"}
    figure, axes = risk_panels(worst, "k", labels)
    level_guide(axes[0], 1, "the allowance")
    return SuiteResult(
        pd.concat([worst, unbiased], ignore_index=True),
        figure,
        [
            relative("Magnitude gate: Ea² tends to γ", "0.3", limit["learning_mse"]),
            relative("Magnitude gate: EG tends to −γ", "-0.3", limit["mean_gain"]),
            relative("Magnitude gate: MSE tends to 4γ²", "0.36", limit["assessment_mse"]),
            relative("Magnitude gate: P(G < 0) tends to 1", "1", limit["harm_probability"]),
            at_most_one("Fallback: worst learning MSE / η", largest),
        ],
    )


def stress(runner: SuiteRunner) -> SuiteResult:
    """Finite budgets under stress.

    Our 1,920 cells are three rules at 640 settings: k = 64 to 4096, m = n = k, 8k, k² and k³,
    ζ = 0 to 0.5, and ten values of h from 0 to 1. All have z = 16, the least that the fallback
    takes. Each square is the largest over k and h.
    """
    grid = {
        "k": [64, 256, 1024, 4096],
        "budget": list(_BUDGETS),
        "z": [16],
        "zeta": [0, 0.05, 0.2, 0.5],
        "h": [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1],
    }
    derive = CUBIC_BUDGET | ALLOWANCE | _DECLARED | {"m": lambda budget, k: _BUDGETS[budget](k)}
    frame = runner.evaluate(_pipelines(), grid, derive=derive, rtol=1e-2).frame
    largest = frame.groupby("pipeline")["learning_ratio"].max()
    harshest = (frame["zeta"] / frame["eta"]).max()
    figure, axes = new_figure(columns=3)
    FeasibilityDisplay.from_results(frame, "budget", "zeta", ax=axes)
    for ax in axes:
        ax.set_xlabel("m = n")

    def compare(name: str, published: str, test: str, holds: bool) -> Comparison:
        quantity = f"Largest learning MSE / η, {name}"
        return direction(quantity, published, f"{largest[name]:.3g}", test, holds)

    is_worst = largest[_MAGNITUDE] > max(1, largest[_DIAGNOSTIC])
    comparisons = [
        compare(_MAGNITUDE, "10.73", "above 1 and above the diagnostic gate", is_worst),
        compare(_DIAGNOSTIC, "3.27", "above 1", largest[_DIAGNOSTIC] > 1),
        compare(_FALLBACK, "0.291", "below 1", largest[_FALLBACK] < 1),
    ]
    remark = (
        "The paper's three figures are not reproduced, only their order. The first two grow with "
        f"ζ/η, which reaches {harshest:g} on our grid."
    )
    return SuiteResult(frame, figure, comparisons, remark)
