import math
from copy import deepcopy
from pathlib import Path

import pytest

from repairkit import Evaluator, RepairPipeline, Results
from repairkit.assessors import PlugIn
from repairkit.evaluation.results.markup import HTML, LATEX, Estimate

NAME = r"[a_b] 5% & $1 <i>\x"


@pytest.fixture(scope="module")
def results():
    pipelines = {NAME: RepairPipeline(), "plain": RepairPipeline(assessor=PlugIn())}
    grid = {"h": [0, 0.5], "k": [25, 100]}
    derive = {"m": lambda k: k**3, "n": lambda m: m}
    return Evaluator(pipelines, grid, derive=derive, random_state=0).run()


@pytest.mark.parametrize(
    ("value", "se", "status", "text"),
    [
        (0.130557, 0.00234, "ok", "0.131 ± 0.003"),
        (0.130557, 1e-9, "ok", "0.1306 ± 0.0001"),
        (-1234.5678, 31.0, "ok", "-1230 ± 40"),
        (4.8512e-8, 2e-10, "sampled", "(4.85 ± 0.02) × 10<sup>-8</sup> (sampled)"),
        (3e-310, 1e-311, "ok", "(3.0 ± 0.1) × 10<sup>-310</sup>"),
        (64.0, 0.0, "ok", "64.00 ± 0.00"),
        (0.0, 0.0, "ok", "0"),
        (-math.inf, math.nan, "ok", r"\(-\infty\)"),
        (7.0, 1.0, "unresolved", "unresolved"),
    ],
)
def test_digits_follow_the_error(value, se, status, text):
    assert Estimate.of(value, se, status).write(HTML) == text


def test_powers_of_ten_in_latex():
    assert Estimate.of(2e5, 1e4, "ok").write(LATEX) == r"$(2.0 \pm 0.1) \times 10^{5}$"


def test_the_table_has_each_figure_in_its_cell(results):
    table = results.table("learning_mse", "mean_gain").data
    assert table.index.names == ["h", "k"]
    assert table.shape == (4, 4)
    assert table.loc[("0.5", "25"), ("learning_mse", "plain")] == pytest.approx(0.09, rel=0.01)
    turned = results.table(rows=results.frame.query("k == 25").index, across=["h"]).data
    assert list(turned.index) == [(NAME,), ("plain",)]
    assert turned.to_numpy(float).ravel().tolist() == results.frame.assessment_mse[::2].tolist()


def test_labels_stay_text_unless_they_are_given_as_mathematics(results):
    table = results.table(labels={"k": "<k_>"}, math={"h": r"\theta - c", "plain": "g_{<}"})
    latex, page = table.highlight_min(axis=1, props="font-weight: bold").to_latex(), table.to_html()
    assert r"{[}a\_b{]} 5\% \& \$1 \textless{}i\textgreater{}\textbackslash{}x & $g_{<}$" in latex
    assert r"$\theta - c$ & \textless{}k\_\textgreater{}" in latex
    assert deepcopy(table).to_latex() == latex
    assert latex.count(r"\bfseries") == 4
    for text in "&lt;i&gt;", "&lt;k_&gt;", r"\(g_{&lt;}\)", " ± ":
        assert text in page
    assert "<i>" not in page


def test_failed_cells_say_so():
    loaded = Results.load(Path(__file__).with_name("results_version_1.json"))
    assert loaded.table().to_latex().count("failed") == 2
