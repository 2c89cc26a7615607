"""The suites that break the clean, rich model."""

import math

from repairkit import Bounds, RepairPipeline
from repairkit.assessors import PooledQ, Projected
from repairkit.learners import DiagnosticAbstention, ProjectedFallback
from repairkit.paper.comparison import STATED, claim, relative
from repairkit.paper.suite import ALLOWANCE, CUBIC, Bench, Findings, Suite, canvas, rows_of
from repairkit.plotting import FeasibilityDisplay, RiskDisplay

_MAGNITUDE, _DIAGNOSTIC, _FALLBACK = "magnitude gate", "diagnostic gate", "projected fallback"
_PIPELINES = {
    _MAGNITUDE: RepairPipeline(DiagnosticAbstention(gate=False), PooledQ()),
    _DIAGNOSTIC: RepairPipeline(DiagnosticAbstention(), PooledQ()),
    _FALLBACK: RepairPipeline(ProjectedFallback(), Projected()),
}
_DECLARED = {"bounds": lambda zeta: Bounds.paper(contamination=zeta)}
_BUDGETS = {"k": lambda k: k, "8k": lambda k: 8 * k, "k²": lambda k: k**2, "k³": lambda k: k**3}


def _contamination(bench: Bench) -> Findings:
    counts = [2**8, 2**10, 2**12, 2**14, 2**16]
    frame = bench.evaluate(
        _PIPELINES | {"fallback, Q not projected": RepairPipeline(ProjectedFallback(), PooledQ())},
        {"h": [0], "zeta": [0.25], "eta": [1 / 16], "k": counts},
        derive=CUBIC | _DECLARED,
    ).frame
    limit = rows_of(frame, _MAGNITUDE, k=counts[-1]).iloc[0]
    fallback = rows_of(frame, _FALLBACK)
    largest = fallback["learning_ratio"].max()
    scaled = fallback["assessment_mse"] * fallback["k"] / fallback["k"].map(math.log)
    figure, axes = canvas(columns=2)
    for ax, y in zip(axes, ("learning_ratio", "assessment_mse"), strict=True):
        RiskDisplay.from_results(frame, "k", y, ax=ax)
    axes[0].axhline(1, color="black", linewidth=1)
    axes[0].get_legend().remove()
    return Findings(
        frame,
        figure,
        [
            relative("Magnitude gate: Ea² tends to γ", "0.25", limit["learning_mse"]),
            relative("Magnitude gate: EG tends to −γ", "-0.25", limit["mean_gain"]),
            relative("Magnitude gate: MSE tends to 4γ²", "0.25", limit["assessment_mse"]),
            relative("Magnitude gate: P(G < 0) tends to 1", "1", limit["harm_probability"]),
            claim(
                "Fallback: largest learning MSE / η",
                "at most 1",
                f"{largest:.3g}",
                "at most 1",
                largest <= 1,
                STATED,
            ),
            claim(
                "Projected report: MSE × k / log k, from the first k to the last",
                "bounded",
                f"{scaled.iloc[0]:.3g} to {scaled.iloc[-1]:.3g}",
                "does not grow",
                scaled.iloc[-1] <= scaled.iloc[0],
            ),
        ],
    )


def _stress(bench: Bench) -> Findings:
    grid = {
        "k": [64, 256, 1024, 4096],
        "budget": list(_BUDGETS),
        "z": [16, 32, 64],
        "zeta": [0, 0.05, 0.2, 0.5],
        "h": [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1],
    }
    derive = CUBIC | ALLOWANCE | _DECLARED | {"m": lambda budget, k: _BUDGETS[budget](k)}
    frame = bench.evaluate(_PIPELINES, grid, derive=derive).frame
    worst = frame.groupby("pipeline")["learning_ratio"].max()
    figure, axes = canvas(columns=3)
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
    )


CONTAMINATION = Suite(
    "contamination",
    "Contamination, the fallback and projection",
    "There is no bias (c = h = 0), but a contamination ζ = γ above η looks like one. The paper's "
    "limits hold for any such γ. We take γ = 0.25 and η = 1/16, and read them at k = 65536. The "
    "fallback and the projection are our constructions, built to meet the paper's guarantees.",
    _contamination,
)
STRESS = Suite(
    "stress",
    "Finite budgets under stress",
    "Our grid of 1,920 cells: k = 64 to 4096, m = n = k, 8k, k² and k³, z = 16, 32 and 64, "
    "ζ = 0 to 0.5, and ten values of h from 0 to 1. Each square is the worst over k, z and h.",
    _stress,
    rtol=1e-2,
)
