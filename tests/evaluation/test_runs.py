"""Seeds, failures, warnings and preparation, in this process and in workers."""

import importlib
import os
import sys
import sysconfig
import threading
import time
import warnings

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_info

from repairkit import Evaluator, RepairPipeline
from repairkit.assessors import PlugIn, PooledQ, Stein
from repairkit.learners import (
    ClippedMean,
    DiagnosticAbstention,
    FunctionLearner,
    Learner,
    ProjectedFallback,
)
from repairkit.policies import FixedDirect

GRID = {"h": [0.0, 0.3, 0.6], "m": [4096], "n": [4096], "k": [16, 64], "eta": [1.0]}
PIPELINES = {
    "default": RepairPipeline(),
    "gate": RepairPipeline(DiagnosticAbstention(), PooledQ()),
    "fallback": RepairPipeline(ProjectedFallback(), PooledQ()),
    "lambda": RepairPipeline(FunctionLearner(lambda evidence: evidence.experimental_coef / 2)),
}
here_and_in_workers = pytest.mark.parametrize("n_jobs", [None, 2])


@pytest.fixture
def forked_workers():
    """An error ends the workers, and joblib's default ones take seconds to start again."""
    with joblib.parallel_config(backend="multiprocessing"):
        yield


class Logged(Learner):
    def __init__(self, log):
        self.log = log

    def prepare(self, m, n, k, bounds):
        with open(self.log, "a") as file:
            print(k, file=file)
        if k == 4:
            raise ArithmeticError("too few")
        self.share_ = 1 - 1 / k

    def repair(self, evidence):
        return self.share_ * evidence.experimental_coef


def run(pipelines=PIPELINES, grid=GRID, **options):
    return Evaluator(pipelines, grid, **{"rtol": 0.02, "random_state": 0} | options).run()


def of_function(function):
    return {
        "mine": RepairPipeline(FunctionLearner(function), PlugIn()),
        "default": RepairPipeline(),
    }


def fails_at_64(evidence):
    if evidence.k == 64:
        raise ZeroDivisionError("not at 64")
    return evidence.experimental_coef


def process_id(draws):
    return np.full(draws.coef.shape, os.getpid())


def test_a_cell_ignores_order_other_cells_spelling_and_global_state():
    full = run().frame
    np.random.random(1000)  # noqa: NPY002
    grid = {"k": [np.int64(64)], "eta": [1], "n": [4096.0], "m": [4096], "h": [0.9, -0.0], "c": [0]}
    alone = run({"other name": PIPELINES["gate"]}, grid, random_state=np.int64(0)).frame.iloc[1]
    same = full.query("pipeline == 'gate' and h == 0 and k == 64").iloc[0]
    assert alone["target":].equals(same["target":])


def test_a_rule_that_mixes_draws_in_one_state_only_is_right_there():
    def keeps_unless_all_are_large(evidence):
        is_large = np.all(evidence.experimental_coef > 0.9)
        return evidence.experimental_coef if is_large else 0 * evidence.experimental_coef

    pipelines = {"mine": of_function(keeps_unless_all_are_large)["mine"]}
    grid = {"h": [-0.9, 0.9], "m": [10**9], "n": [10**9], "k": [10**9]}
    with pytest.warns(UserWarning, match="(?i)vectoris"):
        frame = run(pipelines, grid, rtol=0.05).frame
    assert frame.learning_mse[1] == pytest.approx(0.81 / 2, rel=0.15)


def test_pipelines_share_draws_and_cells_do_not():
    class Other(FixedDirect):
        pass

    results = run({**PIPELINES, "other": RepairPipeline(policy=Other())})
    noise = [results.replay(row, 5).observational_coef for row in (0, 6, 2, 24)]
    assert noise[0].equals(noise[1])
    assert not noise[0].equals(noise[2])
    assert not noise[0].equals(noise[3])


def test_an_unseeded_run_records_the_seed_that_repeats_it():
    first, second = (run({"default": RepairPipeline()}, random_state=None) for _ in "12")
    assert first.seed != second.seed
    again = run({"default": RepairPipeline()}, random_state=first.seed)
    assert again.frame.equals(first.frame)


def test_every_back_end_gives_the_same_table():
    expected = run().frame
    assert_frame_equal(run(n_jobs=2).frame, expected, check_exact=True)
    for backend in "threading", "multiprocessing":
        with joblib.parallel_config(backend=backend, n_jobs=2):
            assert_frame_equal(run().frame, expected, check_exact=True)


@here_and_in_workers
def test_a_subclass_of_a_built_in_is_scored_by_its_own_rule(n_jobs):
    class Half(ClippedMean):
        continuous = True

        def repair(self, evidence):
            return super().repair(evidence) / 2

    plain = FunctionLearner(lambda e: np.clip(e.experimental_coef, -2, 2) / 2, continuous=True)
    pipelines = {"sub": RepairPipeline(Half(), Stein()), "plain": RepairPipeline(plain, Stein())}
    np.testing.assert_allclose(run(pipelines, n_jobs=n_jobs).compare("plain").ratio, 1, rtol=1e-6)


def test_a_learner_that_holds_a_fitted_model_is_labelled_sent_and_cached(tmp_path):
    class Predicted(Learner):
        def __init__(self, model=None):
            self.model = model

        def repair(self, evidence):
            coef = evidence.experimental_coef
            return self.model.predict(np.reshape(coef, (-1, 1))).reshape(np.shape(coef))

    models = [FrozenEstimator(LinearRegression().fit([[0], [1]], [0, at])) for at in (0.5, 1)]
    grid = GRID | {"h": [0.0], "k": [16], "learner__model": models}
    frame = run({"a": RepairPipeline(Predicted())}, grid, n_jobs=2, cache_dir=tmp_path).frame
    assert frame.learner__model[1] == f"{frame.learner__model[0]} #2"
    np.testing.assert_allclose(frame.learning_mse, [1 / 32, 1 / 8], rtol=0.02)
    files = {file: file.stat().st_ino for file in tmp_path.rglob("*.cell")}
    assert run({"a": RepairPipeline(Predicted())}, grid, cache_dir=tmp_path).frame.equals(frame)
    assert files == {file: file.stat().st_ino for file in tmp_path.rglob("*.cell")}


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table():
    metrics = {"pid": process_id}
    expected = run(metrics=metrics).frame
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        frame = run(metrics=metrics).frame
        assert set(frame.pid.round()) <= set(client.run(os.getpid).values())
    differing = ["pid", "pid_se"]
    assert_frame_equal(
        frame.drop(columns=differing), expected.drop(columns=differing), check_exact=True
    )


@here_and_in_workers
def test_a_failure_keeps_its_error_and_one_warning_sums_up(n_jobs):
    with pytest.warns(FitFailedWarning, match="(?s)3 of 12 cells.*3 in 'mine'.*not at 64") as seen:
        results = run(of_function(fails_at_64), n_jobs=n_jobs)
    frame = results.frame
    failed = frame[frame.status == "failed"]
    assert len(seen) == 1
    assert list(failed.index) == [1, 3, 5]
    assert set(failed.error) == {"ZeroDivisionError: not at 64"}
    assert failed.learning_mse.isna().all()
    assert frame.drop(failed.index).learning_mse.notna().all()
    assert "in fails_at_64" in results.traceback(1)


@here_and_in_workers
def test_on_error_raise_stops_with_the_error_and_its_cell(n_jobs, forked_workers):
    evaluator = Evaluator(of_function(fails_at_64), GRID, on_error="raise", n_jobs=n_jobs)
    with pytest.raises(ZeroDivisionError, match=r"(?s)not at 64.*Scenario\(.*k=64"):
        evaluator.run()
    if n_jobs is None:
        assert list(evaluator.results_.frame.status) == ["ok", "not_run"] * 3 + ["not_run"] * 6


@here_and_in_workers
def test_warnings_reach_the_user_once_with_their_category(n_jobs):
    def grumbles(evidence):
        warnings.warn("shaky", ConvergenceWarning, stacklevel=1)
        return evidence.experimental_coef

    with pytest.warns(ConvergenceWarning, match="shaky") as seen:
        frame = run(of_function(grumbles), n_jobs=n_jobs).frame
    assert [each.filename for each in seen] == [__file__]
    assert set(frame.status) == {"ok"}


@here_and_in_workers
def test_a_filter_by_module_reaches_a_rule(n_jobs):
    def grumbles(evidence):
        warnings.warn("shaky", stacklevel=1)
        return evidence.experimental_coef

    for module, expected in (__name__, 0), ("another", 1):
        with warnings.catch_warnings(record=True, action="always") as seen:
            warnings.filterwarnings("ignore", module=module)
            run(of_function(grumbles), n_jobs=n_jobs)
        assert sum(str(each.message) == "shaky" for each in seen) == expected


def test_rules_are_cloned_for_each_budget_and_not_for_each_state():
    class Counted(ClippedMean):
        def __sklearn_clone__(self):
            clones.append(self)
            return Counted()

    clones = []
    run({"mine": RepairPipeline(Counted())}, GRID | {"h": np.linspace(0, 1, 20)})
    assert len(clones) <= 1 + len(GRID["k"])


@here_and_in_workers
def test_a_learner_is_prepared_once_per_budget(n_jobs, tmp_path):
    log = tmp_path / "log"
    grid = GRID | {"k": [4, 16, 64], "eta": [1, 2], "assessor": [PlugIn(), PooledQ()]}
    pipelines, method = {"mine": RepairPipeline(Logged(log))}, Logged.repair
    with pytest.warns(FitFailedWarning, match="12 of 36 cells"):
        frame = run(pipelines, grid, n_jobs=n_jobs).frame.query("k > 4")
    assert sorted(map(int, log.read_text().split())) == [4, 16, 64]
    assert Logged.repair is method, "A learner that comes back must leave the user's class alone."
    h, k = frame.h, frame.k
    exact = (h / k) ** 2 + (1 - 1 / k) ** 2 * (2 + h**2) / k
    assert (abs(frame.learning_mse - exact) < 4 * frame.learning_mse_se).all()


def test_slow_cells_that_a_worker_hands_back_are_still_computed(tmp_path):
    def stalls_once(evidence):
        if not (tmp_path / "stalled").exists():
            (tmp_path / "stalled").touch()
            time.sleep(0.3)
        return evidence.experimental_coef

    grid = GRID | {"h": np.linspace(0, 0.5, 10)}
    frame = run(of_function(stalls_once), grid, n_jobs=2).frame
    assert frame.equals(run(of_function(stalls_once), grid).frame)


def test_a_rule_that_cannot_be_sent_is_named():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to a worker"):
        run(of_function(lambda evidence: evidence.reference + lock.locked()), n_jobs=2)


def test_the_progress_bar_counts_cells_and_keeps_out_of_logs(capsys):
    run({"default": RepairPipeline()})
    assert capsys.readouterr().err == ""
    run({"default": RepairPipeline()}, progress=True)
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_a_slow_run_shows_progress_unasked(place, capsys, monkeypatch):
    def slow_once(evidence):
        time.sleep(pauses.pop() if pauses else 0)
        return evidence.reference

    pauses = [0.55]
    if place == "terminal":
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    else:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    run(of_function(slow_once))
    assert "12/12" in capsys.readouterr().err


def test_an_error_that_cannot_be_pickled_keeps_its_message_and_its_cell():
    class TwoPartError(Exception):
        def __init__(self, what, why):
            super().__init__(f"{what}, {why}")

    def fails(evidence):
        raise TwoPartError("no fit", "too flat")

    with pytest.raises(RuntimeError, match=r"(?s)TwoPartError: no fit, too flat.*Scenario\("):
        run(of_function(fails), on_error="raise", n_jobs=2)


def test_an_error_of_a_local_class_leaves_any_back_end_with_its_traceback(forked_workers):
    class TooFlat(Exception):
        pass

    def fails(evidence):
        raise TooFlat("no fit")

    with pytest.raises(TooFlat, match=r"(?s)no fit.*Scenario\(.*in fails"):
        run(of_function(fails), on_error="raise", n_jobs=2)


def test_workers_follow_the_users_modules_and_settings(tmp_path, monkeypatch):
    """These share one test, since each change of the workers takes seconds."""
    # No package is now in a standard folder, as with a .pth file or PYTHONPATH.
    monkeypatch.setattr("repairkit.installed._LIBRARY_FOLDERS", (sysconfig.get_path("stdlib"),))
    source = (
        "import functools, numpy as np, pandas as pd\nSHARE = 0.5\n"
        "def sent(e):\n    return np.multiply(SHARE, e.experimental_coef) * pd.notna(1)\n"
        "@functools.cache\ndef share():\n    return {}\n"
        "def imported(e):\n    return share() * e.experimental_coef\n"
    )
    (tmp_path / "my_rules.py").write_text(source.format(0.5))
    monkeypatch.syspath_prepend(tmp_path)
    rules = importlib.import_module("my_rules")
    del sys.modules["my_rules"]
    monkeypatch.setitem(sys.modules, "my_rules", rules)

    def threads(draws):
        if not counts:
            counts.append(max(pool["num_threads"] for pool in threadpool_info()))
        return np.full(draws.coef.shape, counts[0])

    def assert_workers_agree(function):
        frame = run(of_function(function), n_jobs=2).frame
        assert frame.equals(run(of_function(function)).frame)
        return frame

    counts = []
    setup = {"initializer": (tmp_path / "started").touch, "inner_max_num_threads": 2}
    with joblib.parallel_config(backend="loky", **setup):
        frame = run({"default": RepairPipeline()}, metrics={"threads": threads}, n_jobs=2).frame
        np.testing.assert_allclose(frame.threads, 1, rtol=1e-3)
        assert (tmp_path / "started").exists()

        before = assert_workers_agree(rules.sent)
        rules.SHARE = 0.9
        assert not assert_workers_agree(rules.sent).equals(before)

        before = assert_workers_agree(rules.imported)
        (tmp_path / "my_rules.py").write_text(source.format(0.875))
        assert not assert_workers_agree(importlib.reload(rules).imported).equals(before)
