import json
import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.exceptions import FitFailedWarning

from repairkit import Bounds, Evaluator, RepairPipeline, Results, Scenario
from repairkit.assessors import CorrectedQ, PlugIn, PooledQ, Stein
from repairkit.evaluation.execution.seeds import cell_seed
from repairkit.learners import DiagnosticAbstention, FunctionLearner, Learner, ProjectedFallback
from repairkit.policies import FixedDirect, RawRows
from repairkit.risk import estimate_risk

BUDGET = {"m": [10**12], "n": [10**12], "k": [16]}
VERSION_1, VERSION_2 = (Path(__file__).with_name(f"results_version_{n}.json") for n in (1, 2))


class Shrunk(Learner):
    continuous = True

    def __init__(self, share=0.5):
        self.share = share

    def repair(self, evidence):
        return self.share * evidence.experimental_coef


class Sampled(FixedDirect):
    n_axes = 0


def shrunk_mse(share, h, k=16):
    return (1 - share) ** 2 * h**2 + share**2 * (2 + h**2) / k


def run(pipelines, grid, **options):
    return Evaluator(pipelines, grid, **{"rtol": 0.02, "random_state": 0} | options).run()


@pytest.mark.parametrize("policies", [(None, None), (Sampled(), Sampled()), (None, Sampled())])
def test_errors_of_differences_and_ratios_are_honest(policies):
    pipelines = {
        name: RepairPipeline(Shrunk(share), PlugIn(), policy)
        for name, share, policy in zip("ab", (0.8, 0.9), policies, strict=True)
    }
    table = run(pipelines, BUDGET | {"h": np.linspace(0.3, 0.9, 100)}).compare("a", "learning_mse")
    base, other = shrunk_mse(0.8, table.h), shrunk_mse(0.9, table.h)
    for name, exact in ("difference", other - base), ("ratio", other / base):
        scores = (table[name] - exact) / table[f"{name}_se"]
        assert (abs(scores) < 2).mean() >= 0.88
        assert 0.6 < scores.std() < 1.4


def test_pairing_removes_the_noise_that_pipelines_share():
    pipelines = {"a": RepairPipeline(Shrunk(0.89), None, Sampled())}
    results = run(pipelines, BUDGET | {"h": [0.3], "learner__share": [0.89, 0.9]}, max_draws=960)
    (paired,) = results.compare("a", "learning_mse", learner__share=0.89).difference_se
    assert paired < results.frame.learning_mse_se.min() / 10


def test_a_comparison_matches_cells_and_says_when_targets_differ():
    pipelines = {
        "base": RepairPipeline(Shrunk(), PooledQ()),
        "assessor": RepairPipeline(Shrunk(), CorrectedQ()),
        "learner": RepairPipeline(None, PooledQ()),
        "target": RepairPipeline(Shrunk(), PooledQ("potential")),
    }
    results = run(pipelines, BUDGET | {"h": [0, 0.3], "learner__share": [0.5, 0.9]})
    table = results.compare("base")
    assert table.groupby("pipeline").note.agg(set).to_dict() == {
        "assessor": {""},
        "learner": {"different learners or policies, so different gains"},
        "target": {"different targets"},
    }
    assert list(table.same_target) == [True] * 4 + [False] * 8
    base = results.frame[:4].set_index(["h", "learner__share"]).assessment_mse
    matched = base[list(zip(table.h, table.baseline_learner__share, strict=True))].to_numpy()
    np.testing.assert_allclose(
        table.difference, results.frame.assessment_mse[table.index] - matched
    )


def test_clones_of_a_distribution_or_a_partial_keep_the_target_and_others_do_not():
    def shrink(evidence, share):
        return share * evidence.experimental_coef

    def pipeline(assessor, share, dof):
        learner = FunctionLearner(partial(shrink, share=share))
        return RepairPipeline(learner, assessor, RawRows(stats.t(dof)))

    pipelines = {
        "base": pipeline(PlugIn(), 0.5, 5),
        "assessor": pipeline(PooledQ(), 0.5, 5),
        "learner": pipeline(PlugIn(), 0.9, 5),
        "policy": pipeline(PlugIn(), 0.5, 30),
    }
    results = run(pipelines, {"h": [0.3], "m": [16], "n": [16], "k": [16]}, rtol=0.2)
    assert list(results.compare("base").same_target) == [True, False, False]


def test_distributions_show_their_parameters():
    small = {"h": [0.3], "m": [16], "n": [16], "k": [16]}
    grid = [
        small | {"policy": [RawRows(stats.t(5)), RawRows(stats.t(df=30))]},
        small | {"policy__noise": [stats.laplace()]},
    ]
    frame = run({"a": RepairPipeline(policy=RawRows())}, grid, rtol=0.2).frame
    assert list(frame.policy[:2]) == ["RawRows(noise=t(5))", "RawRows(noise=t(df=30))"]
    assert frame.policy__noise[2] == "laplace()"


def test_a_comparison_keeps_a_grid_key_that_has_the_name_of_its_own_column():
    pipelines = {"a": RepairPipeline(Shrunk(0.5)), "b": RepairPipeline(Shrunk(0.9))}
    grid = {"h": [0.3], "k": [16], "n": [64], "ratio": [8, 64]}
    results = run(pipelines, grid, derive={"m": lambda k, ratio: k * ratio})
    table = results.compare("a", "learning_mse")
    assert list(table.grid_ratio) == [8, 64]
    np.testing.assert_allclose(table.ratio, shrunk_mse(0.9, 0.3) / shrunk_mse(0.5, 0.3), rtol=0.05)


def test_no_metric_can_hide_a_column_of_any_table():
    pipelines = {"a": RepairPipeline(Shrunk(0.5)), "b": RepairPipeline(Shrunk(0.9))}
    grid = BUDGET | {"h": [0.3], "eta": [1]}
    results = run(pipelines, grid)
    tables = results.frame, results.compare("a"), results.ranking(), results.best()
    names = {name for table in tables for name in table}
    # These are built from the names of the figure and the keys.
    for name in names - {"baseline_assessment_mse", "worst_h", "difference_se", "ratio_se"}:
        with pytest.raises(ValueError, match=f"column of its own; got '{name}"):
            run(pipelines, grid, metrics={name: lambda draws: draws.coef})
    draws = run(pipelines, grid, metrics={"gain": lambda draws: -draws.gain}).replay(0, 5)
    assert draws.gain.equals(results.replay(0, 5).gain)
    assert draws.metric_gain.equals(-draws.gain)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.compare("b"), "baseline must be one of 'a'; got 'b'"),
        (lambda r: r.compare("a"), "No other row"),
        (lambda r: r.compare("a", "log_wrong_sign_mse"), "figure must be one of"),
        (lambda r: r.compare("a", learner__share=0.7), "learner__share must be one of 0.5, 0.9"),
        (lambda r: r.best("risk"), "figure must be one of"),
        (lambda r: r.replay(2), "row must be an index of frame, below 2"),
        (lambda r: r.replay(0, draws=0), "draws must be"),
    ],
)
def test_bad_questions_are_refused(call, message):
    grid = BUDGET | {"h": [0], "learner__share": [0.5, 0.9]}
    with pytest.raises((ValueError, IndexError), match=message):
        call(run({"a": RepairPipeline(Shrunk())}, grid))


def test_best_takes_the_worst_case_and_drops_the_infeasible():
    # Stein's error grows with the share, so the least feasible share wins.
    shares, etas = [0.2, 0.5, 0.8, 1.0], [0.1, 0.15, 0.3, 0.6]
    grid = BUDGET | {"h": [0.9, 0], "eta": etas, "learner__share": shares}
    results = run({"a": RepairPipeline(Shrunk(), Stein())}, grid)
    with pytest.warns(UserWarning, match="No setting is feasible in 1 of 4"):
        best = results.best()
    least = [min(s for s in shares if shrunk_mse(s, 0.9) <= eta) for eta in etas[1:]]
    assert least == [0.8, 0.5, 0.2] == [winner.learner.share for winner in best.estimator]
    assert list(best.eta) == etas[1:]
    assert list(best.worst_h) == [0.9] * 3
    worst = results.frame.groupby(["eta", "learner__share"]).assessment_mse.max()
    assert list(best.assessment_mse) == [worst[key] for key in zip(etas[1:], least, strict=True)]
    assert np.isfinite(best.estimator[0].fit(results.scenario(0), random_state=0).coef_)
    ranking = results.ranking().query("eta == 0.3")
    assert list(ranking.learner__share) == [0.5, 0.8, 1.0, 0.2]
    assert list(ranking["rank"].fillna(0)) == [1, 2, 3, 0]


def test_a_setting_that_failed_or_skipped_a_state_cannot_win():
    pipelines = {"mine": RepairPipeline(Shrunk()), "fails": RepairPipeline(ProjectedFallback())}
    common = BUDGET | {"eta": [0.9]}
    grid = [
        common | {"h": [0, 0.9], "learner__share": [1.0]},
        common | {"h": [0], "learner__share": [0.1]},
    ]
    with pytest.warns(FitFailedWarning):
        results = run(pipelines, grid)
    assert sorted(results.ranking().status) == ["failed", "lacks_states", "ok"]
    assert list(results.best().learner__share) == [1.0]


def test_contests_split_by_target_and_take_a_learners_own_allowance():
    pipelines = {
        "gate": RepairPipeline(DiagnosticAbstention(0.5), PooledQ()),
        "timid": RepairPipeline(Shrunk(0.01), Stein()),
    }
    grid = BUDGET | {"h": [0.1, 0.9], "assessor__target": ["gain", "population"]}
    results = run(pipelines, grid)
    ranking = results.ranking()
    assert list(ranking.eta) == [0.5] * 4
    assert list(ranking.feasible) == [True, False] * 2
    assert list(results.best().target) == ["gain", "population"]


def test_best_by_another_figure_and_within_bounds():
    grid = BUDGET | {"h": [0.2, 3.0], "bounds": [Bounds.paper()], "learner__share": [0.3, 0.9]}
    results = run({"a": RepairPipeline(Shrunk())}, grid)
    assert list(results.best("learning_mse").learner__share) == [0.9]
    assert list(results.best("learning_mse", in_bounds_only=True).learner__share) == [0.3]
    assert list(results.best("mean_gain").learner__share) == [0.3]


def test_replayed_draws_average_to_the_figures():
    metrics = {"size": lambda draws: abs(draws.coef)}
    results = run({"a": RepairPipeline()}, BUDGET | {"h": [0.3]}, metrics=metrics, rtol=1e-3)
    draws, row = results.replay(0, 20_000), results.frame.iloc[0]
    assert draws.equals(results.replay(0, 20_000))
    np.testing.assert_allclose(draws.assessment_loss, (draws.estimate - draws.gain) ** 2)
    pairs = {"learning_loss": "learning_mse", "gain": "mean_gain", "size": "size"}
    for name, figure in pairs.items():
        assert draws[name].mean() == pytest.approx(row[figure], abs=4 * draws[name].sem())


def awkward_results():
    """Huge counts, None, infinities, objects, markup and a failed cell."""
    pipelines = {
        "mean": RepairPipeline(),
        "<b>η</b>": RepairPipeline(DiagnosticAbstention(), PooledQ()),
    }
    grid = {"h": [0.3], "k": [16, 2**24], "eta": [0.25], "cap": [math.inf]}
    grid |= {"bounds": [Bounds.paper()], "learner__variance_bound": [None, -1.0]}
    derive = {"m": lambda k, cap: min(k**3 + 1, cap), "n": lambda k: k * (2**39 + 1)}
    with pytest.warns(FitFailedWarning):
        return run(pipelines, grid, derive=derive, level=0.9, random_state=7)


def test_saved_results_load_unchanged(tmp_path):
    results, path = awkward_results(), tmp_path / "results.json"
    results.save(path)
    loaded = Results.load(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert list(tmp_path.iterdir()) == [path]
    assert_frame_equal(loaded.frame, results.frame, check_exact=True)
    assert_frame_equal(loaded.compare("mean"), results.compare("mean"), check_exact=True)
    assert_frame_equal(loaded.best(), results.best().drop(columns="estimator"), check_exact=True)
    assert (loaded.seed, loaded.versions) == (7, results.versions)
    assert loaded.replay(0, pipeline=RepairPipeline()).equals(results.replay(0))
    with pytest.raises(ValueError, match="hold no code"):
        loaded.replay(0)


@pytest.mark.parametrize("path", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_a_file_of_each_version_opens(path, tmp_path):
    Results.load(path).save(tmp_path / "again")
    results = Results.load(tmp_path / "again")
    assert results.scenario(0) == Scenario(h=0.3, m=4097, n=2**43 + 16, k=16)
    assert "variance_bound" in results.traceback(3)
    frame = results.frame
    assert (results.seed, results.level, results.versions["repairkit"]) == (7, 0.9, "0.1.0")
    assert list(frame.status) == ["ok", "ok", "ok", "failed", "ok", "failed"]
    assert (frame.m[1], frame.n[1], frame.cap[1]) == (2**72 + 1, 2**63 + 2**24, math.inf)
    assert frame.learning_mse[0] == pytest.approx(2.09 / 16, rel=0.01)
    assert results.compare("mean").ratio_se.notna().sum() == 2
    assert len(results.best()) == 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[: len(text) // 2], "whole file written by Results.save"),
        (lambda text: "[1]", "whole file written by Results.save"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "of version 99"),
    ],
)
def test_another_file_is_refused(tmp_path, edit, message):
    (tmp_path / "other").write_text(edit(VERSION_1.read_text()))
    with pytest.raises(ValueError, match=message):
        Results.load(tmp_path / "other")


def damaged_copies(content):
    """Yield the content with one entry removed or replaced. Of a list, only the first is."""
    for key in list(content) if isinstance(content, dict) else range(min(len(content), 1)):
        without = content.copy()
        del without[key]
        yield without
        inner = damaged_copies(content[key]) if isinstance(content[key], dict | list) else ()
        for value in None, "text", *inner:
            changed = content.copy()
            changed[key] = value
            yield changed


@pytest.mark.parametrize("source", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_a_damaged_file_is_refused_by_name_or_still_works(source, tmp_path):
    path, refusals = tmp_path / "damaged.json", []
    for content in damaged_copies(json.loads(source.read_text())):
        path.write_text(json.dumps(content))
        try:
            results = Results.load(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert len(results.compare("mean")) > 0
    assert len(refusals) > 40
    assert all("damaged.json" in text for text in refusals)


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_save_follows_a_link_and_keeps_a_files_mode(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch()
    file.chmod(0o640)
    link.symlink_to(file)
    Results.load(VERSION_1).save(link)
    assert link.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o640
    assert Results.load(file).seed == 7


def test_names_and_seeds_stay_text_in_a_notebook(tmp_path):
    (tmp_path / "file").write_text(VERSION_1.read_text().replace('"seed": 7', '"seed": "<b>7"'))
    page = Results.load(tmp_path / "file")._repr_html_()
    assert "&lt;b&gt;η" in page
    assert "&lt;b&gt;7" in page
    assert "<b>" not in page


def test_version_1_keeps_its_seeds():
    results = Results.load(VERSION_1)
    assert (
        cell_seed(7, results.scenario(0), RepairPipeline())
        == 195999842459671488730956137034050642877
    )


def test_sampled_figures_are_ranked_and_compared_and_unresolved_ones_are_not(monkeypatch):
    def with_status(trial, **options):
        status = {0.1: "unresolved", 0.5: "sampled", 0.9: "ok"}[trial.learner.share]
        reason = "It has no mean." * (status == "unresolved")
        return replace(estimate_risk(trial, **options), status=status, reason=reason)

    monkeypatch.setattr("repairkit.evaluation.execution.measure.estimate_risk", with_status)
    grid = BUDGET | {"h": [0.0], "eta": [1], "learner__share": [0.1, 0.5, 0.9]}
    results = run({"a": RepairPipeline(Shrunk())}, grid)
    assert list(results.frame.error) == ["It has no mean.", None, None]
    assert list(results.ranking("learning_mse").status) == ["sampled", "ok", "unresolved"]
    assert list(results.best("learning_mse").learner__share) == [0.5]
    table = results.compare("a", "learning_mse", learner__share=0.9)
    assert list(table.status) == ["unresolved", "sampled"]
    np.testing.assert_allclose(table.ratio, [np.nan, 25 / 81], rtol=0.01)
