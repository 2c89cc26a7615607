"""Run suites, and write what they found."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from repairkit.evaluation import versions
from repairkit.paper.comparison import tally
from repairkit.paper.folder import OutputFolder
from repairkit.paper.page import render
from repairkit.paper.pictures import FORMATS, picture_files
from repairkit.paper.suite import SuiteRunner
from repairkit.paper.suites import SUITES
from repairkit.validation import check_choice, check_count

REPORT, COMPARISONS = "report.html", "comparisons.csv"


def reproduce(
    out: str | os.PathLike[str],
    suites: str | Sequence[str] | None = None,
    *,
    seed: int = 0,
    n_jobs: int = -1,
    announce: Callable[[str], object] | None = None,
) -> pd.DataFrame:
    """Run the paper's suites, and write their tables, pictures, manifest and report.

    Parameters
    ----------
    out : path
        The folder, which is made if need be. Other suites that it holds stay in the report. A
        file that is not this command's own is never replaced: that is refused before any work.
    suites : str or list of str, optional
        The names of the suites to run. By default all.
    seed : int, default=0
        The seed of every suite.
    n_jobs : int, default=-1
        The number of workers, with -1 for all cores. It never changes a figure.
    announce : callable, optional
        Gets a line of text as each suite ends.

    Returns
    -------
    DataFrame
        The comparisons of the suites that were run. ``agrees`` is False where one is out of
        tolerance. ``kind`` says whether a "figure" was matched, or only a "direction".
    """
    given = [suites] if isinstance(suites, str) else suites
    names = list(dict.fromkeys(SUITES if given is None else given))
    if not names:
        raise ValueError(f"suites must name at least one of {', '.join(SUITES)}; got none.")
    for name in names:
        check_choice("suites", name, SUITES)
    runner = SuiteRunner(check_count("seed", seed), n_jobs)
    path = Path(out).expanduser()
    to_write = [REPORT, COMPARISONS, *(file for name in names for file in _file_names(name))]
    # This refuses, before any work, a folder in which a user's file would be replaced.
    OutputFolder(path, to_write)

    entries = {}
    files: dict[str, bytes] = {}
    for name in names:
        entries[name], contents = _run_suite(name, runner)
        files.update(zip(_file_names(name), contents, strict=True))
        if announce:
            announce(f"{name}: {tally(entries[name]['comparisons'])}")

    # The folder may have changed while the suites ran.
    folder = OutputFolder(path, to_write)
    known = folder.suites | entries
    shown = {name: known[name] for name in SUITES if name in known}
    pictures = {name: files.get(f"{name}.png") or folder.read(f"{name}.png") for name in shown}
    files[REPORT] = render(shown, pictures, [name for name in SUITES if name not in shown]).encode()
    files[COMPARISONS] = _csv(_comparisons(shown))
    folder.write(files, shown)
    return _comparisons(entries)


def _file_names(suite: str) -> list[str]:
    return [f"{suite}.{ending}" for ending in ("csv", *FORMATS)]


def _run_suite(name: str, runner: SuiteRunner) -> tuple[dict[str, Any], list[bytes]]:
    """Return a suite's entry in the manifest, and the contents of its files."""
    findings = SUITES[name](runner)
    title, _, setting = (inspect.getdoc(SUITES[name]) or name).partition(".\n\n")
    entry = {
        "title": title,
        "setting": setting,
        "seed": runner.seed,
        "versions": versions() | {"matplotlib": version("matplotlib")},
        "rows": len(findings.frame),
        "rows_short_of_rtol": int((findings.frame["status"] != "ok").sum()),
        "files": _file_names(name),
        "remark": findings.remark,
        "comparisons": [asdict(comparison) for comparison in findings.comparisons],
    }
    return entry, [_csv(findings.frame), *picture_files(findings.figure)]


def _comparisons(entries: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        [{"suite": name} | line for name, entry in entries.items() for line in entry["comparisons"]]
    )


def _csv(frame: pd.DataFrame) -> bytes:
    text: str = frame.to_csv(index=False, lineterminator="\n")
    # A byte order mark tells a spreadsheet that the Greek letters are UTF-8.
    return text.encode("utf-8-sig" if not text.isascii() else "ascii")
