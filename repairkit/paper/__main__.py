"""The command line."""

import argparse
import io
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from repairkit.paper.comparison import tally
from repairkit.paper.run import REPORT, reproduce
from repairkit.paper.suites import SUITES


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. Return 1 if a comparison fails."""
    parser = argparse.ArgumentParser(
        prog="python -m repairkit.paper",
        description="Rerun the paper's experiments and set its figures beside ours.",
        epilog="The exit status is 1 if a figure or a direction differs, and 2 on bad input.",
    )
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder for the results")
    parser.add_argument(
        "--suite",
        action="append",
        choices=SUITES,
        metavar="NAME",
        help=f"run only this one, or repeat for several: {', '.join(SUITES)}",
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed (default: 0)")
    parser.add_argument("--jobs", type=int, default=-1, help="workers (default: -1, all cores)")
    options = parser.parse_args(arguments)
    if options.seed < 0:
        parser.error(f"--seed must be at least 0; got {options.seed}.")
    if options.jobs == 0:
        parser.error("--jobs must be a number of workers, or -1 for all cores; got 0.")
    try:
        comparisons = reproduce(
            options.out,
            options.suite,
            seed=options.seed,
            n_jobs=options.jobs,
            announce=partial(print, flush=True),
        )
    except OSError as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    differing = comparisons[~comparisons["agrees"]]
    for line in differing.itertuples():
        print(
            f"DIFFERS in {line.suite}: {line.quantity}. Paper: {line.expected}. "
            f"Ours: {line.measured}. Tolerance: {line.tolerance}."
        )
    print(f"In all: {tally(comparisons.to_dict('records'))}")
    print(f"The report is {options.out / REPORT}")
    return int(not differing.empty)


if __name__ == "__main__":
    # A console that lacks Greek letters must not turn a finding into a crash.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    sys.exit(main())
