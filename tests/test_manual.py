"""The code in the README, the docs and the examples runs, and prints what the pages show."""

import importlib
import inspect
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```\s*(?:^```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PUBLIC = [
    "assessors",
    "checks",
    "learners",
    "minimax",
    "paper",
    "planning",
    "plotting",
    "policies",
    "risk",
    "theory",
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    # An example may set how pandas prints, which must not reach later tests.
    with pd.option_context("display.float_format", None):
        yield
    plt.close("all")


def lines(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_page(page, capsys):
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(page.read_text("utf-8")):
        exec(block[1], namespace)
        printed = capsys.readouterr().out
        if block[2] is not None:
            assert lines(printed) == lines(block[2])


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_example(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", ["repairkit", *(f"repairkit.{name}" for name in PUBLIC)])
def test_public_names_document_their_parameters(name):
    module = importlib.import_module(name)
    for public in (getattr(module, each) for each in module.__all__):
        if not (inspect.isclass(public) or inspect.isfunction(public)):
            continue
        text = public.__doc__
        assert text, public
        # Users receive these three and never build them.
        if public.__name__ in ("Results", "History", "LiveExperiment") or "those of `" in text:
            continue
        if not (inspect.isclass(public) and issubclass(public, Exception)):
            for parameter in inspect.signature(public).parameters:
                assert re.search(rf"\b{parameter}\b", text), (public, parameter)
