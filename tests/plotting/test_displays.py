import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from repairkit import (
    Bounds,
    Evaluator,
    Evidence,
    RepairPipeline,
    Scenario,
    VectorEvidence,
    assess_repair,
)
from repairkit.assessors import PlugIn, PooledQ
from repairkit.learners import ClippedMean, DiagnosticAbstention
from repairkit.plotting import (
    DecisionDisplay,
    FeasibilityDisplay,
    FrontierDisplay,
    ReportDisplay,
    RiskDisplay,
)

AWKWARD = r"_from $5^^ to $\6"
SCENARIO = Scenario(h=0.7, m=10**6, n=10**6, k=1024)


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def results():
    return Evaluator(
        {"mean": RepairPipeline(), AWKWARD: RepairPipeline(DiagnosticAbstention(), PooledQ())},
        {"h": [0.9, 0.8], "k": [8, 32, 128], "z": [2, 3], "learner__slack": ["fast", "fixed"]},
        derive={"m": lambda k: k**3, "n": lambda k: k**10, "eta": lambda z, k: z / k},
        rtol=0.05,
        random_state=0,
    ).run()


@pytest.fixture
def frame(results):
    return results.frame[results.frame["learner__slack"] != "fixed"].copy()


def rendered(display):
    """Return the figure as SVG, in which plain text is kept as it reads."""
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(buffer := io.StringIO(), format="svg")
    return buffer.getvalue()


def labels(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_risk_lines_and_bands_are_the_figures_of_the_frame(frame):
    display = RiskDisplay.from_results(frame, "k", "learning_mse")
    assert labels(display)[:2] == ["mean, h=0.9, z=2", "mean, h=0.9, z=3"]
    rows = frame.query("pipeline == 'mean' and h == 0.9 and z == 2")
    np.testing.assert_array_equal(display.lines_[0].get_xydata(), rows[["k", "learning_mse"]])
    band = display.ax_.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == (rows["learning_mse"] + 2 * rows["learning_mse_se"]).max()
    assert (display.ax_.get_xscale(), display.ax_.get_ylabel()) == ("log", "Learning MSE")
    looks = {(each.get_marker(), each.get_linestyle()) for each in display.lines_}
    assert len(looks) == len(display.lines_) == 8


@pytest.mark.parametrize(
    ("x", "first"), [("eta", "h=0.9, k=8"), ("n", "h=0.9, z=2"), ("h", "k=8, z=2")]
)
def test_lines_hold_the_other_grid_keys_still(frame, x, first):
    display = RiskDisplay.from_results(frame.query("pipeline == 'mean'"), x)
    assert labels(display)[0] == f"mean, {first}"


def test_a_pipeline_without_the_key_is_a_level_line(results):
    rows = results.frame.query("h == 0.9 and k == 8 and z == 2")
    display = RiskDisplay.from_results(rows, "learner__slack")
    assert [tick.get_text() for tick in display.ax_.get_xticklabels()] == ["fast", "fixed"]
    level = rows["assessment_mse"].iloc[0]
    assert display.lines_[0].get_xydata().tolist() == [[0, level], [1, level]]


def test_a_vanishing_risk_is_marked_and_does_not_flatten_the_rest(frame):
    frame.loc[frame.index[:2], "assessment_mse"] = [1e-160, 0]
    display = RiskDisplay.from_results(frame, "k")
    assert 1e-12 < display.ax_.get_ylim()[0] < frame["assessment_mse"].iloc[2:].min()
    assert "far below the axis" in labels(display)


def test_heat_map_shows_the_worst_case_and_never_hides_a_failed_cell(frame):
    frame.loc[frame.index[0], "learning_ratio"] = np.nan
    display = FeasibilityDisplay.from_results(frame, "h", "k")
    expected = frame[frame["pipeline"] == AWKWARD].pivot_table("learning_ratio", "k", "h", "max")
    np.testing.assert_array_equal(display.ratios[AWKWARD], expected)
    assert display.ratios["mean"].isna().to_numpy().nonzero() == ([0], [1])
    assert display.images_[0].norm(1.0) == pytest.approx(0.5)


@pytest.fixture
def table():
    rows = [
        ("bound", "lower_bound", [1e-3, 1e-4, 0], [True] * 3),
        (AWKWARD, "user", [1e-4, 1e-2, 1e-3], [False, True, True]),
        ("curve", "asymptotic", [np.nan] * 3, [True] * 3),
    ]
    frame = pd.DataFrame(rows, columns=["rule", "kind", "assessment_mse", "feasible"])
    return frame.explode(["assessment_mse", "feasible"]).assign(eta=[0.1, 0.2, 0.4] * 3)


def test_frontier_joins_only_feasible_points(table):
    display = FrontierDisplay.from_table(table)
    bound, rule = display.lines_
    np.testing.assert_array_equal(bound.get_ydata(), [1e-3, 1e-4, np.nan])
    np.testing.assert_array_equal(rule.get_ydata(), [np.nan, 1e-2, 1e-3])
    assert labels(display)[2:] == ["hollow: breaks η", "no feasible rule gets here"]


def test_users_labels_stay_text(results, table):
    for display in (
        RiskDisplay.from_results(results.frame.query("h == 0.9"), "k"),
        FeasibilityDisplay.from_results(results, "z", "learner__slack"),
        FrontierDisplay.from_table(table),
        DecisionDisplay.from_estimator(ClippedMean(), SCENARIO, name=AWKWARD, grid_resolution=4),
    ):
        assert AWKWARD in rendered(display)


def test_decision_map_is_the_rule():
    learner = DiagnosticAbstention(eta=0.1, slack="fixed", gate=False)
    display = DecisionDisplay.from_estimator(learner, SCENARIO.replace(c=0.4), reach=2)
    q = display.squared_bias[:, None]
    assert (q.max(), display.shift.max()) == (1, 2)
    np.testing.assert_allclose(display.move, (q > 0.09) * np.sqrt(q) * np.sign(display.shift))
    assert not hasattr(learner, "coef_")


def test_decision_map_moves_from_the_scenarios_own_reference():
    scenario = SCENARIO.replace(c=0.3, reference=-1)
    display = DecisionDisplay.from_estimator(ClippedMean(), scenario, reach=9, grid_resolution=3)
    # The mean is clipped to ±2.
    assert display.move[0].tolist() == [-1, 0, 3]


def test_decision_map_marks_the_users_data():
    evidence = RepairPipeline().fit(SCENARIO, 0).evidence_
    display = DecisionDisplay.from_estimator(ClippedMean(), evidence, grid_resolution=4)
    shift = evidence.experimental_coef - evidence.reference
    assert display.ax_.lines[-1].get_xydata().tolist() == [[shift, evidence.squared_bias]]


def test_report_shows_its_numbers_on_the_given_axes():
    evidence = Evidence.from_summary(
        observational_coef=-8000, observational_se=500, experimental_coef=2000, experimental_se=500
    )
    figure, axes = plt.subplots(1, 2)
    display = ReportDisplay.from_report(assess_repair(evidence, 1500), ax=axes)
    assert display.figure_ is figure
    assert [line.get_xdata()[0] for line in axes[0].lines] == [-8000, 2000, 1500]
    assert "(shaded): 1,020 to 2,980" in rendered(display)
    assert axes[1].get_title("left").startswith("Verdict: improved")


def test_report_without_an_experiment_or_of_another_target_draws_no_false_point():
    report = RepairPipeline().fit(SCENARIO.replace(k=0, bounds=Bounds()), 0).assess()
    picture = rendered(ReportDisplay.from_report(report))
    assert "No finite interval for the true coefficient" in picture
    assert "Experiment alone" not in picture
    potential = RepairPipeline(assessor=PlugIn("potential")).fit(SCENARIO, 0).assess()
    assert not ReportDisplay.from_report(potential).axes_[1].texts


def test_report_says_when_the_data_contradict_a_bound():
    pictures = [
        rendered(ReportDisplay.from_report(RepairPipeline().fit(state, 0).assess()))
        for state in (SCENARIO, SCENARIO.replace(zeta=1))
    ]
    assert ["contradict" in picture for picture in pictures] == [False, True]


def test_bad_input_is_named(results, frame):
    batch = RepairPipeline().clone_part("policy").fit(SCENARIO).sample(3, 0)
    undeclared = SCENARIO.replace(bounds=Bounds())
    arms = VectorEvidence.from_summary(
        observational_coef=[1, 2],
        observational_se=[1, 1],
        experimental_coef=[3, 4],
        experimental_se=[1, 1],
    )
    many = pd.concat(frame.assign(pipeline=frame["pipeline"] + str(i)) for i in range(3))
    for call, message in [
        (lambda: RiskDisplay.from_results(frame, "K"), "x must be one of .* got 'K'"),
        (lambda: RiskDisplay.from_results(frame, "k", "status"), "y must name a column of num"),
        (lambda: RiskDisplay.from_results(frame, "k", by="h"), "by must tell apart"),
        (lambda: RiskDisplay.from_results(frame.query("k < 0"), "k"), "at least one row"),
        (lambda: RiskDisplay.from_results(many, "k"), "at most 20 lines"),
        (lambda: RiskDisplay.from_results({}, "k"), "results must be a table"),
        (lambda: FeasibilityDisplay.from_results(frame.iloc[:, :12], "h", "k"), "Put eta in"),
        (lambda: FeasibilityDisplay.from_results(results, "h", "k", ax=plt.gca()), "or 2 matplot"),
        (lambda: FrontierDisplay.from_table(frame), "table must have the columns"),
        (lambda: DecisionDisplay.from_estimator(ClippedMean(), batch), "got 3 draws"),
        (lambda: DecisionDisplay.from_estimator(ClippedMean(), arms), "must hold one effect"),
        (lambda: DecisionDisplay.from_estimator(ClippedMean(), undeclared), "contamination=None"),
        (lambda: ReportDisplay.from_report(RepairPipeline().fit(batch).assess()), "got 3 draws"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_only_plotting_needs_matplotlib_and_it_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import repairkit; print('light')\n"
    code += "import repairkit.plotting"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "light\n"
    assert "repairkit[plot]" in run.stderr


def test_settings_that_differ_in_a_late_digit_keep_their_own_lines():
    grid = {"h": [0.3], "m": [10**7, 10**7 + 1], "n": [64], "k": [16, 64]}
    results = Evaluator({"a": RepairPipeline()}, grid, rtol=0.05, random_state=0).run()
    lines = RiskDisplay.from_results(results, "k").lines_
    assert [line.get_label() for line in lines] == ["a, m=10000000", "a, m=10000001"]


def test_a_comparison_is_drawn_like_a_frame():
    pipelines = {"a": RepairPipeline(), "b": RepairPipeline(assessor=PooledQ())}
    grid = {"h": [0, 0.3], "m": [4096], "n": [4096], "k": [16, 64]}
    table = Evaluator(pipelines, grid, rtol=0.05, random_state=0).run().compare("a")
    lines = RiskDisplay.from_results(table, "k", "ratio").lines_
    assert [line.get_label() for line in lines] == ["b, h=0", "b, h=0.3"]
    assert [ratio for line in lines for ratio in line.get_ydata()] == list(table.ratio)
