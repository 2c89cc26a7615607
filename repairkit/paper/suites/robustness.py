"""The suites that break the clean, rich model."""

from repairkit import Bounds, RepairPipeline
from repairkit.assessors import PooledQ, Projected
from repairkit.learners import DiagnosticAbstention, ProjectedFallback
from repairkit.paper.comparison import STATED, claim, relative
from repairkit.paper.suite import (
    ALLOWANCE,
    CUBIC_BUDGET,
    Findings,
    SuiteRunner,
    largest_rows,
    new_figure,
    rows_of,
)
from repairkit.plotting import FeasibilityDisplay, RiskDisplay

_MAGNITUDE, _DIAGNOSTIC, _FALLBACK = "magnitude gate", "diagnostic gate", "projected fallback"
_PIPELINES = {
    _MAGNITUDE: RepairPipeline(DiagnosticAbstention(gate=False), PooledQ()),
    _DIAGNOSTIC: RepairPipeline(DiagnosticAbstention(), PooledQ()),
    _FALLBACK: RepairPipeline(ProjectedFallback(), Projected()),
}
_DECLARED = {"bounds": lambda zeta: Bounds.paper(contamination=zeta)}
_BUDGETS = {"k": lambda k: k, "8k": lambda k: 8 * k, "k²": lambda k: k**2, "k³": lambda k: k**3}


def contamination(runner: SuiteRunner) -> Findings:
    """Contamination, the fallback and projection.

    At h = 0 there is no bias, but a contamination ζ = γ above η looks like one. The paper's limits
    hold for any such γ. We take γ = 0.3 and η = 1/16, and read them at k = 65536. The fallback and
    the projection are our constructions, built to meet the paper's guarantees, and are tried at
    five values of h.
    """
    counts = [2**8, 2**10, 2**12, 2**14, 2**16]
    frame = runner.evaluate(
        _PIPELINES | {"fallback, Q not projected": RepairPipeline(ProjectedFallback(), PooledQ())},
        {"h": [0, 0.1, 0.3, 0.6, 0.8], "zeta": [0.3], "eta": [1 / 16], "k": counts},
        derive=CUBIC_BUDGET | _DECLARED,
    ).frame
    limit = rows_of(frame, _MAGNITUDE, h=0, k=counts[-1]).iloc[0]
    largest = rows_of(frame, _FALLBACK)["learning_ratio"].max()
    figure, axes = new_figure(columns=2)
    for ax, y in zip(axes, ("learning_ratio", "assessment_mse"), strict=True):
        RiskDisplay.from_results(largest_rows(frame, y, "k"), "k", y, by=[], ax=ax)
        ax.set_title("The worst over h")
    axes[0].axhline(1, color="black", linewidth=1)
    axes[0].get_legend().remove()
    return Findings(
        frame,
        figure,
        [
            relative("Magnitude gate: Ea² tends to γ", "0.3", limit["learning_mse"]),
            relative("Magnitude gate: EG tends to −γ", "-0.3", limit["mean_gain"]),
            relative("Magnitude gate: MSE tends to 4γ²", "0.36", limit["assessment_mse"]),
            relative("Magnitude gate: P(G < 0) tends to 1", "1", limit["harm_probability"]),
            claim(
                "Fallback: largest learning MSE / η",
                "at most 1",
                f"{largest:.3g}",
                "at most 1",
                largest <= 1,
                STATED,
            ),
        ],
    )


def stress(runner: SuiteRunner) -> Findings:
    """Finite budgets under stress.

    Our grid of 1,920 cells: k = 64 to 4096, m = n = k, 8k, k² and k³, z = 16, 32 and 64, ζ = 0 to
    0.5, and ten values of h from 0 to 1. Each square is the worst over k, z and h.
    """
    grid = {
        "k": [64, 256, 1024, 4096],
        "budget": list(_BUDGETS),
        "z": [16, 32, 64],
        "zeta": [0, 0.05, 0.2, 0.5],
        "h": [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1],
    }
    derive = CUBIC_BUDGET | ALLOWANCE | _DECLARED | {"m": lambda budget, k: _BUDGETS[budget](k)}
    frame = runner.evaluate(_PIPELINES, grid, derive=derive, rtol=1e-2).frame
    worst = frame.groupby("pipeline")["learning_ratio"].max()
    harshest = (frame["zeta"] / frame["eta"]).max()
    figure, axes = new_figure(columns=3)
    FeasibilityDisplay.from_results(frame, "budget", "zeta", ax=axes)
    for ax in axes:
        ax.set_xlabel("m = n")
    return Findings(
        frame,
        figure,
        [
            claim(f"Largest learning MSE / η, {name}", figure, f"{worst[name]:.3g}", test, holds)
            for name, figure, test, holds in [
                (
                    _MAGNITUDE,
                    "10.73",
                    "above 1 and above the diagnostic gate",
                    worst[_MAGNITUDE] > max(1, worst[_DIAGNOSTIC]),
                ),
                (_DIAGNOSTIC, "3.27", "above 1", worst[_DIAGNOSTIC] > 1),
                (_FALLBACK, "0.291", "below 1", worst[_FALLBACK] < 1),
            ]
        ],
        f"The first two maxima grow with ζ/η, which reaches {harshest:g} on our grid. So their "
        "size says nothing about agreement.",
    )
