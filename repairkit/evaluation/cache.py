"""Finished jobs on disk, one small file each: a checksum, then JSON."""

import hashlib
import json
import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from repairkit.evaluation.files import versions, write_atomically
from repairkit.evaluation.measure import Options
from repairkit.evaluation.outcome import Outcome
from repairkit.evaluation.plan import Job
from repairkit.evaluation.seeds import run_seed
from repairkit.fingerprint import Fingerprint
from repairkit.pipeline import RepairPipeline


def open_folder(cache_dir: object) -> Path:
    """Return the cache's folder, created if need be."""
    if not isinstance(cache_dir, str | os.PathLike):
        raise TypeError(f"cache_dir must be a path or None; got {cache_dir!r}.")
    folder = Path(cache_dir).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        error.add_note(f"cache_dir must be a folder that can be created; got {cache_dir!r}.")
        raise
    return folder


def folder_seed(folder: Path) -> int:
    """Return the seed that the first unseeded run in a folder drew, so that it can be resumed."""
    path = folder / "repairkit-seed.txt"
    with suppress(FileNotFoundError, ValueError):
        return run_seed(int(path.read_text(encoding="utf-8")))
    seed = run_seed(None)
    write_atomically(path, [f"{seed}\n"], durable=True)
    return seed


@cache
def _package_digest() -> str:
    """Return a digest of our own source, which may change under one version in a checkout."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class Cache:
    """The files of one run. A file's name is a digest of all that is known to decide its job."""

    def __init__(self, folder: Path, pipelines: Sequence[RepairPipeline], options: Options) -> None:
        self._folder = folder
        self._has_failed = False
        metrics = Fingerprint(dict(options.metrics))
        shared = options.seed, options.rtol, options.max_draws, options.level, metrics.digest
        self._shared = repr((versions(), _package_digest(), shared))
        self._digests, self._needs_probe = [], []
        for pipeline in map(Fingerprint, pipelines):
            self._digests.append(pipeline.digest)
            self._needs_probe.append(not (pipeline.is_self_contained and metrics.is_self_contained))

    def needs_probe(self, job: Job) -> bool:
        """Return whether the job runs code that might change without changing the file's name."""
        return self._needs_probe[job.pipeline]

    def read(self, job: Job) -> Outcome | None:
        """Return a job's stored outcome, or None if its file is absent or damaged."""
        try:
            checksum, _, text = self._path(job).read_text(encoding="utf-8").partition("\n")
        except (OSError, UnicodeError):
            return None
        return Outcome.from_json(json.loads(text)) if checksum == _digest(text) else None

    def write(self, job: Job, outcome: Outcome) -> None:
        """Store an outcome. A full disk costs the cache, and not the run."""
        path, text = self._path(job), json.dumps(outcome.to_json())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, [_digest(text), "\n", text])
        except OSError as error:
            if not self._has_failed:
                warnings.warn(f"The run goes on, but cache_dir took no file: {error}", stacklevel=2)
            self._has_failed = True

    def _path(self, job: Job) -> Path:
        key = _digest(f"{self._shared}{self._digests[job.pipeline]}{job.scenario!r}")
        return self._folder / key[:2] / f"{key[2:]}.cell"


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=20).hexdigest()
