"""Finished jobs on disk, one small file each: a checksum, then JSON."""

import hashlib
import os
import warnings
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path

from repairkit.evaluation import plain_json
from repairkit.evaluation.execution.captured_warnings import CapturedWarning
from repairkit.evaluation.execution.measure import Options
from repairkit.evaluation.execution.outcome import Outcome
from repairkit.evaluation.execution.seeds import run_seed
from repairkit.evaluation.files import versions, write_atomically
from repairkit.evaluation.grid.workload import Job, Workload
from repairkit.fingerprint import Fingerprint


class Cache:
    """A folder of finished jobs. If it cannot be written, that costs the cache and not the run."""

    def __init__(self, cache_dir: object) -> None:
        if not isinstance(cache_dir, str | os.PathLike):
            raise TypeError(f"cache_dir must be a path or None; got {cache_dir!r}.")
        self._folder, self._has_warned = Path(cache_dir).expanduser().absolute(), False
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            error.add_note(f"cache_dir must be a folder that can be created; got {cache_dir!r}.")
            raise

    def seed(self) -> int:
        """Return the seed that the first unseeded run here drew, so that it can be resumed."""
        path = self._folder / "repairkit-seed.txt"
        with suppress(OSError, ValueError):
            return run_seed(int(path.read_text(encoding="utf-8")))
        seed = run_seed(None)
        self._store(path, f"{seed}\n", durable=True)
        return seed

    def entries(self, workload: Workload, options: Options) -> dict[Job, tuple[Path, bool]]:
        """Return each job's file, and whether it runs code that may change behind that name."""
        shared = Fingerprint((versions(), _source_digest(), options._replace(raises=False)))
        pipelines = [Fingerprint(each) for each in workload.pipelines]
        names = [field.name for field in fields(workload.situations[0].scenario)]
        situations = [Fingerprint(each.values(names)) for each in workload.situations]
        entries = {}
        for job in workload.jobs:
            parts = shared, pipelines[job.pipeline], situations[job.situation]
            name = _checksum("".join(part.digest for part in parts))
            needs_probe = not all(part.is_self_contained for part in parts)
            entries[job] = self._folder / name[:2] / f"{name[2:]}.cell", needs_probe
        return entries

    def read(self, path: Path) -> Outcome | None:
        """Return a stored outcome, or None if its file is absent or damaged."""
        with suppress(OSError, UnicodeError):
            checksum, _, text = path.read_text(encoding="utf-8").partition("\n")
            if checksum == _checksum(text):
                outcome = Outcome(*plain_json.loads(text))
                return outcome._replace(
                    warnings=tuple(map(CapturedWarning._make, outcome.warnings))
                )
        return None

    def write(self, path: Path, outcome: Outcome) -> None:
        """Store an outcome."""
        text = plain_json.dumps(outcome)
        self._store(path, f"{_checksum(text)}\n{text}")

    def _store(self, path: Path, text: str, durable: bool = False) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, [text], durable=durable)
        except OSError as error:
            if not self._has_warned:
                warnings.warn(f"The run goes on, but cache_dir took no file: {error}", stacklevel=2)
            self._has_warned = True


@cache
def _source_digest() -> str:
    """Return a digest of our own source, which may change under one version in a checkout."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return _checksum("".join(path.read_text(encoding="utf-8") for path in sources))


def _checksum(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=20).hexdigest()
