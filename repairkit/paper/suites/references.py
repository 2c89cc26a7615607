"""Figures from outside the paper: a baseline's published constants, and a prototype's risks."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

from repairkit import RepairPipeline
from repairkit.assessors import CorrectedQ, PooledQ, Posterior
from repairkit.learners import DiagnosticAbstention
from repairkit.minimax import Calibrated, adaptive_threshold, bounded_mean_risk, worst_case
from repairkit.paper.comparison import OURS, STATED, Comparison, claim, relative, within
from repairkit.paper.suite import Bench, Findings, Suite, canvas
from repairkit.plotting import RiskDisplay

#: artanh |ρ|: Armstrong, Kline and Sun's λ, and a separate computation of it with r(0) = 0.
_THRESHOLDS = {
    0.5: ("0.49891", "0.4999"),
    1: ("0.63649", "0.6377"),
    1.5: ("0.83898", "0.8412"),
    2: ("1.07824", "1.0839"),
    3: ("1.57483", "1.6118"),
}
_BOUNDED_MEAN = {0.5: "0.1990", 1: "0.4499", 2: "0.6452", 3: "0.7512", 4: "0.8157", 5: "0.8579"}
#: (k, m = n, z): k² × the worst assessment MSE, in the order of `_pipelines`.
PROTOTYPE = {
    (16, 128, 8): ("68.5", "90.1", "86.5", "113", "10.5"),
    (64, 4096, 8): ("76.7", "62.3", "48.2", "73.7", "22.1"),
    (64, 64**3, 8): ("36.4", "24.9", "8.2", "42.8", "0.41"),
    (1024, 1024**3, 8): ("36.3", "24.5", "6.7", "37.9", "0.045"),
    (1024, 1024**3, 32): ("36.3", "24.5", "6.7", "10.7", "0.036"),
}
#: The prototype is good to a few percent.
_PROTOTYPE_ERROR = 0.05
_CALIBRATED = "calibrated SoftAbstention"
_MISSED_PEAK = ("DiagnosticAbstention", 1024, 32)
_ERRATUM = (
    "The prototype's figure is too low. The risk has a narrow peak just above h² = (1−ε)η, which a "
    "grid of states can miss, and a closed form for that peak agrees with our figure."
)


def _pipelines(eta: float) -> dict[str, RepairPipeline]:
    return {
        "ClippedMean with PooledQ": RepairPipeline(assessor=PooledQ()),
        "ClippedMean with CorrectedQ": RepairPipeline(assessor=CorrectedQ()),
        "ClippedMean with Posterior": RepairPipeline(assessor=Posterior()),
        "DiagnosticAbstention": RepairPipeline(DiagnosticAbstention(eta), PooledQ()),
        _CALIBRATED: RepairPipeline(Calibrated(eta=eta), Posterior()),
    }


def _measure(name: str, k: int, m: int, z: int, bench: Bench) -> dict[str, Any]:
    worst = worst_case(_pipelines(z / k)[name], m, m, k, rtol=bench.rtol, random_state=bench.seed)
    return {
        "pipeline": name,
        "budget": f"k = {k}, m = {'k³' if m == k**3 else m}, z = {z}",
        "k": k,
        "m": m,
        "z": z,
        "target": "gain",
        "status": "ok" if worst.converged else "max_draws",
        "scaled_mse": k**2 * worst.assessment_mse,
        "scaled_mse_se": k**2 * worst.assessment_mse_se,
    }


def _wrong_sign_peak(k: int, m: int, z: int, tau: float = 2.5) -> float:
    """Return k² × the largest MSE that wrong signs give abstention, where d(Q) = 0 and m is huge.

    It repairs if Q passes (1−ε)η, and a wrong sign then puts the report off by 4h².
    """
    gate = (1 - math.sqrt(math.log(z) / z)) * z / k
    square = gate * np.linspace(0.9, 1.2, 1000)
    variance = tau + square
    repairs = special.ndtr((square - gate) / np.sqrt(2 * (variance**2 + tau**2) / m))
    is_wrong = special.ndtr(-np.sqrt(k * square / variance))
    return float(np.max((4 * k * square) ** 2 * repairs * is_wrong))


def _against_prototype(row: Any) -> list[Comparison]:
    quantity = f"k² × worst MSE, {row.pipeline}, {row.budget}"
    if row.pipeline == _CALIBRATED:
        is_as_good = row.scaled_mse <= float(row.prototype) * (1 + _PROTOTYPE_ERROR)
        test = f"at most {_PROTOTYPE_ERROR:.0%} above"
        return [claim(quantity, row.prototype, f"{row.scaled_mse:.3g}", test, is_as_good, OURS)]
    line = relative(quantity, row.prototype, row.scaled_mse, OURS, _PROTOTYPE_ERROR)
    if (row.pipeline, row.k, row.z) != _MISSED_PEAK:
        return [line]
    peak = f"{_wrong_sign_peak(row.k, row.m, row.z):.4g}"
    check = relative(
        "The same, against a closed form", peak, row.scaled_mse, OURS, _PROTOTYPE_ERROR
    )
    return [replace(line, erratum=_ERRATUM) if check.agrees else line, check]


def _references(bench: Bench) -> Findings:
    comparisons = [
        within(f"Minimax risk, |mean| ≤ {bound}", risk, bounded_mean_risk(bound), 1e-3, STATED)
        for bound, risk in _BOUNDED_MEAN.items()
    ]
    gaps = []
    for scale, (theirs, separate) in _THRESHOLDS.items():
        threshold = adaptive_threshold(math.tanh(scale))
        quantity = f"Soft threshold λ at |ρ| = tanh {scale} (the authors have {theirs})"
        comparisons.append(within(quantity, separate, threshold, 2e-3, OURS))
        gaps.append(abs(threshold / float(theirs) - 1))

    frame = pd.DataFrame(
        Parallel(bench.n_jobs)(
            delayed(_measure)(name, k, m, z, bench)
            for k, m, z in PROTOTYPE
            for name in _pipelines(z / k)
        )
    )
    frame["prototype"] = [risk for risks in PROTOTYPE.values() for risk in risks]
    comparisons += [line for row in frame.itertuples() for line in _against_prototype(row)]
    figure, ax = canvas()
    RiskDisplay.from_results(frame, "budget", "scaled_mse", by=[], ax=ax)
    ax.set(xlabel="Budget and allowance", ylabel="k² × worst-case assessment MSE")
    ax.set_xticks(ax.get_xticks(), [at.replace(", ", "\n") for at in frame["budget"].unique()])
    ax.tick_params(axis="x", labelsize="small")
    remark = (
        f"Our thresholds differ from the authors' own by {min(gaps):.1%} to {max(gaps):.1%}. "
        "Theirs seem to rest on a spline that puts the minimax risk at a bound of 0 near 0.0012."
    )
    return Findings(frame, figure, comparisons, remark)


REFERENCES = Suite(
    "references",
    "Other reference figures",
    "This is not one of the paper's suites. The minimax risks of a bounded normal mean and the "
    "soft thresholds are from Armstrong, Kline and Sun, Adapting to Misspecification. The worst "
    "cases over the paper's class are from a rough prototype of this package, on a grid of states.",
    _references,
)
