import ast
import hashlib
import importlib
import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from repairkit import Bounds, Evaluator, RepairPipeline, paper
from repairkit.assessors import PooledQ
from repairkit.learners import DiagnosticAbstention
from repairkit.paper import comparison, reproduce
from repairkit.paper.__main__ import main
from repairkit.paper.pictures import new_figure
from repairkit.paper.suite import CUBIC_BUDGET, Search, SuiteResult, SuiteRunner
from repairkit.paper.suites import SUITES
from repairkit.policies import Reservoir

#: For each slow suite, the part of its grid and the worst-case searches that the tests keep.
THINNED = {
    "stress": ({"k": [4096], "h": [0, 1]}, None),
    "strength": ({"assessor__power": [1.5], "k": [2**8, 2**14]}, None),
    "reservoir": ({"h": [0, 0.5]}, None),
    "contamination": ({}, [3]),
    "frontier": ({}, [0, 1, 4, 5]),
    "selective": ({}, [0, 2]),
    "adapting": ({}, [1]),
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def toys(monkeypatch):
    """Replace two suites with ones that cost nothing, and return the names of those that ran."""
    ran = []

    def toy(name):
        def run(runner):
            ran.append(name)
            frame = pd.DataFrame({"status": ["ok", "max_draws"], "seed": runner.seed})
            lines = [comparison.relative("G < 0 & <b>", "1", 1.01)]
            return SuiteResult(frame, new_figure()[0], lines)

        run.__doc__ = f"Toy {name}.\n\nNothing."
        monkeypatch.setitem(SUITES, name, run)

    monkeypatch.setattr("repairkit.paper.run.picture_files", lambda figure: [b"png", b"pdf"])
    toy("targets")
    toy("tails")
    return ran


def test_real_suites_agree_and_write_a_complete_folder(tmp_path):
    names = [name for name in SUITES if name not in THINNED]
    comparisons = reproduce(tmp_path, names, n_jobs=1)
    assert comparisons.loc[~comparisons["agrees"], "quantity"].tolist() == []
    files = contents(tmp_path)
    manifest = json.loads(files.pop("manifest.json"))
    assert manifest["sha256"] == {
        name: hashlib.sha256(at).hexdigest() for name, at in files.items()
    }
    assert manifest["suites"]["variance-bound"]["rows"] == 42
    blind = pd.read_csv(tmp_path / "sign-blind.csv").query("pipeline == 'gate'")
    breaks = blind.groupby("function")["learning_ratio"].max() > 1
    assert breaks[~breaks].index.tolist() == ["2 + h²"]
    assert {"repairkit", "numpy", "matplotlib"} <= manifest["suites"]["tails"]["versions"].keys()
    page = files["report.html"].decode()
    links = re.findall(r'(?:src|href)="(.)', page)
    assert sorted(links) == ["#"] * len(names) + ["d"] * len(names)
    assert "Not run: strength, contamination, stress," in page
    assert all(files[f"{name}.pdf"].startswith(b"%PDF") for name in names)
    assert not any(b"/Type3" in files[f"{name}.pdf"] for name in names)
    for name in (name for name in files if name.endswith(".csv")):
        cells = pd.read_csv(tmp_path / name, dtype=str).stack().dropna()
        like_formulas = cells[cells.str.match(r"[=+\-@]")]
        assert pd.to_numeric(like_formulas, errors="coerce").notna().all()


@pytest.mark.slow
@pytest.mark.parametrize("name", THINNED)
def test_a_slow_suite_agrees_on_a_part_of_its_grid(name, monkeypatch):
    # A shorter search gives a looser bound, which can only make agreement harder.
    monkeypatch.setattr("repairkit.minimax.lower_bounds._ROUNDS", 0)
    part, positions = THINNED[name]

    class Thinned(SuiteRunner):
        def evaluate(self, pipelines, grid, **more):
            assert name != "stress" or len(pipelines) * math.prod(map(len, grid.values())) == 1920
            return super().evaluate(pipelines, grid | part, **more)

        def worst_cases(self, searches):
            return super().worst_cases(map(list(searches).__getitem__, positions))

    result = SUITES[name](Thinned(seed=0, n_jobs=1))
    assert result.comparisons
    assert [line.quantity for line in result.comparisons if not line.agrees] == []


def test_the_reservoir_suite_runs_the_reservoir(monkeypatch):
    def stretched(self, evidence, random_state):
        return replay(self, evidence.replace(experimental_variance=3), random_state)

    replay = Reservoir.replay
    monkeypatch.setattr(Reservoir, "replay", stretched)
    assert not SUITES["reservoir"](SuiteRunner(seed=0, n_jobs=1)).comparisons[0].agrees


def test_a_worst_case_finds_the_risk_that_a_few_values_of_h_miss():
    gate, k = RepairPipeline(DiagnosticAbstention(1 / 16), PooledQ()), 2**16
    runner = SuiteRunner(seed=0, n_jobs=1)
    grid = {"h": [0.8, 0.95], "zeta": [0.3], "k": [k], "bounds": [Bounds.paper(0.3)]}
    on_grid = runner.evaluate({"gate": gate}, grid, derive=CUBIC_BUDGET).frame["assessment_mse"]
    worst = runner.worst_cases([Search("gate", gate, k**3, k, 0.3)])["assessment_mse"].item()
    assert on_grid[0] < 1e-20
    assert 0.009 < on_grid[1] <= worst


def test_figures_and_directions_are_counted_apart(tmp_path, monkeypatch, capsys):
    def mixed(runner):
        lines = [comparison.relative("a", "1", at) for at in (1, 2)]
        lines += [comparison.direction("b", "10.73", "128", "above 1", True)] * 3
        return SuiteResult(pd.DataFrame({"status": ["ok"]}), new_figure()[0], lines)

    monkeypatch.setitem(SUITES, "stress", mixed)
    assert main([str(tmp_path), "--suite", "stress"]) == 1
    for text in capsys.readouterr().out, (tmp_path / "report.html").read_text(encoding="utf-8"):
        counts = re.findall(r"\d+ of \d+ \w+", text)
        assert set(counts) == {"1 of 2 figures", "3 of 3 directions"}
    kinds = pd.read_csv(tmp_path / "comparisons.csv")["kind"]
    assert kinds.tolist() == ["figure"] * 2 + ["direction"] * 3


def test_a_folder_of_an_earlier_format_is_replaced_and_not_read(tmp_path, toys):
    reproduce(tmp_path, ["targets", "tails"])
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    del manifest["suites"]["targets"]["comparisons"][0]["kind"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": "repairkit.paper/1"}))
    reproduce(tmp_path, "tails")
    assert "Not run: targets" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_broken_rule_fails_the_command_and_is_reported(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(PooledQ, "_repair_error", lambda _, evidence: -0.1 * evidence.squared_bias)
    assert main([str(tmp_path), "--suite", "targets", "--jobs", "1"]) == 1
    assert "DIFFERS in targets: k² × MSE of Q for the gain, largest" in capsys.readouterr().out
    assert "✗ differs" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_command_runs_one_suite_and_repeats_exactly(tmp_path):
    command = [sys.executable, "-m", "repairkit.paper", tmp_path / "a" / "b", "--suite", "targets"]
    subprocess.run([*command, "--jobs", "1"], check=True)
    reproduce(tmp_path / "c", "targets", n_jobs=1)
    assert contents(tmp_path / "a" / "b") == contents(tmp_path / "c")


def test_a_failed_cell_stops_a_suite():
    grid = {"h": [0], "m": [9], "n": [9], "k": [0, 9]}
    pipelines = {"needs k": RepairPipeline().set_params(assessor__target="potential")}
    with pytest.warns(match="1 of 2 cells failed"):
        Evaluator(pipelines, grid).run()
    with pytest.raises(ValueError, match="needs k > 0"):
        SuiteRunner(seed=0, n_jobs=1).evaluate(pipelines, grid)


def test_one_suite_leaves_other_files_and_other_suites(tmp_path, toys):
    (tmp_path / "notes.txt").write_text("mine")
    reproduce(tmp_path, ["targets", "tails"])
    before = contents(tmp_path)
    assert reproduce(tmp_path, "tails", seed=5)["suite"].tolist() == ["tails"]
    after = contents(tmp_path)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert changed == {"tails.csv", "report.html", "manifest.json"}
    suites = json.loads(after["manifest.json"])["suites"]
    assert {name: entry["seed"] for name, entry in suites.items()} == {"targets": 0, "tails": 5}
    page = after["report.html"].decode()
    assert "Toy targets" in page
    assert "G &lt; 0 &amp; &lt;b&gt;" in page
    assert "of which 1 fell short" in page


@pytest.mark.parametrize("name", ["report.html", "manifest.json", "tails.csv", "comparisons.csv"])
@pytest.mark.parametrize("is_edit", [False, True])
def test_a_users_file_is_never_replaced(tmp_path, toys, capsys, name, is_edit):
    if is_edit:
        reproduce(tmp_path, "tails")
        toys.clear()
    (tmp_path / name).write_text('{"mine": 1}')
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path), "--suite", "tails"])
    assert name in capsys.readouterr().err
    assert (toys, contents(tmp_path)) == ([], before)


def test_a_deleted_file_drops_its_suite_until_that_is_run_again(tmp_path, toys):
    reproduce(tmp_path, "targets")
    (tmp_path / "targets.png").unlink()
    reproduce(tmp_path, "tails")
    assert "Not run: targets" in (tmp_path / "report.html").read_text(encoding="utf-8")
    reproduce(tmp_path, "targets")
    assert (tmp_path / "targets.png").exists()


def test_an_interrupted_run_leaves_the_last_one_whole(tmp_path, toys, monkeypatch):
    def interrupt(runner):
        raise KeyboardInterrupt

    reproduce(tmp_path, ["targets", "tails"])
    before = contents(tmp_path)
    monkeypatch.setitem(SUITES, "tails", interrupt)
    with pytest.raises(KeyboardInterrupt):
        reproduce(tmp_path, ["targets", "tails"], seed=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out", "--suite", "tail"], "invalid choice: 'tail'"),
        (["out", "--seed", "-1"], "--seed must be at least 0"),
        (["out", "--jobs", "0"], "--jobs must be"),
        ([__file__], "out must be a folder"),
    ],
)
def test_bad_arguments_are_named(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("compare", "inside", "outside"),
    [
        (lambda value: comparison.relative("", "-2e-12", value), -2.07e-12, -2.09e-12),
        (lambda value: comparison.probability("", "0.5", value), 0.51, 0.511),
        (lambda value: comparison.logarithm("", "-130.3", value, ""), -130.38, -130.4),
        (lambda value: comparison.logarithm("", "0.141", value, "", 64), 0.1421, 0.1422),
    ],
)
def test_tolerances(compare, inside, outside):
    assert [compare(value).agrees for value in (inside, outside, math.nan)] == [True, False, False]


def test_the_suites_use_only_exported_names():
    sources = Path(paper.__file__).parent.rglob("*.py")
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_bytes()))]
    used = {
        (node.module, each.name)
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        and re.match(r"repairkit(?!\.paper|\.validation)", node.module)
        for each in node.names
    }
    assert ("repairkit", "Evaluator") in used
    for module, name in used - {("repairkit", "theory")}:
        assert name in importlib.import_module(module).__all__, (module, name)
