"""The output folder. Only files that an earlier run wrote, and nobody changed, are replaced."""

import hashlib
import json
import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"
_FAMILY = "repairkit.paper/"
#: The number rises when a suite's entry changes its fields. The digests keep their meaning.
_FORMAT = f"{_FAMILY}2"


class OutputFolder:
    """A folder that may hold an earlier run, and the user's own files.

    Attributes
    ----------
    digests : dict of str to str
        The SHA-256 of each file that is still as an earlier run wrote it.
    suites : dict of str to dict
        The manifest's entries for the suites whose files are all among those.
    """

    def __init__(self, path: Path, to_write: Collection[str]) -> None:
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"out must be a folder; got the file {str(path)!r}.")
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise PermissionError(f"out must be a folder that can be written; got {str(path)!r}.")
        self.path = path
        manifest = self._read_manifest()
        # Only names that the folder lists are read, so a manifest cannot point outside it.
        present = set(os.listdir(path))
        self.digests = {
            name: digest
            for name, digest in manifest.get("sha256", {}).items()
            if name in present and (path / name).is_file() and _digest(self.read(name)) == digest
        }
        self.suites: dict[str, Any] = {
            name: entry
            for name, entry in manifest.get("suites", {}).items()
            if manifest["format"] == _FORMAT and self.digests.keys() >= set(entry["files"])
        }
        ours = {*self.digests, MANIFEST} if manifest else set()
        # lexists also finds a name that differs only in case, where the file system ignores it.
        foreign = sorted(
            name for name in {*to_write, MANIFEST} - ours if os.path.lexists(path / name)
        )
        if foreign:
            raise FileExistsError(
                f"{str(path)!r} holds {', '.join(foreign)}, which this command did not write or "
                "which changed since. Nothing was touched: move that away or choose another folder."
            )

    def read(self, name: str) -> bytes:
        """Return the content of a file."""
        return (self.path / name).read_bytes()

    def write(self, files: dict[str, bytes], suites: dict[str, Any]) -> None:
        """Write the files and the manifest, and move them into place once all are whole."""
        digests = self.digests | {name: _digest(content) for name, content in files.items()}
        manifest = {"format": _FORMAT, "suites": suites, "sha256": dict(sorted(digests.items()))}
        files = files | {MANIFEST: json.dumps(manifest, indent=1, ensure_ascii=False).encode()}
        with tempfile.TemporaryDirectory(dir=self.path, prefix=".repairkit-") as staging:
            for name, content in files.items():
                Path(staging, name).write_bytes(content)
            for name in files:
                Path(staging, name).replace(self.path / name)

    def _read_manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads(self.read(MANIFEST))
        except (OSError, ValueError):
            return {}
        is_ours = isinstance(manifest, dict) and str(manifest.get("format")).startswith(_FAMILY)
        return manifest if is_ours else {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
