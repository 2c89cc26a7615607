"""When two labels are the same, however they were typed."""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TRUTH_VALUES = {"yes": "1", "true": "1", "no": "0", "false": "0"}
#: A space between two digits carries meaning, as in "row 1 12" and "row 11 2".
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")


def label_key(label: Any) -> str:
    """Return what is left of a label without its spacing, case and type. A blank gives "".

    So 7, 7.0 and " 7" have one key, and so have 1, True and "Yes". "007" and "7.10" are codes,
    and keep their digits.
    """
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    key = _tidy(str(label)).casefold()
    if " " in key:
        key = _IDLE_SPACE.sub("", key)
    if key.endswith(".0") and key[:-2].lstrip("-").isdigit():
        key = key[:-2]
    return _TRUTH_VALUES.get(key, key)


def merge_spellings(codes: NDArray[Any], labels: list[Any]) -> tuple[NDArray[Any], list[Any]]:
    """Give each label one code and its first spelling, and mark the blank ones as missing."""
    if not {str, bytes} & set(map(type, labels)):
        return codes, labels
    labels = [at.decode(errors="replace") if isinstance(at, bytes) else at for at in labels]
    labels = [_tidy(label) if isinstance(label, str) else label for label in labels]
    keys = list(map(label_key, labels))
    if len(set(keys)) < len(keys) and _case_matters(labels):
        keys = list(map(str, labels))
    if len(set(keys) - {""}) == len(keys):
        return codes, labels
    spellings: dict[str, Any] = {}
    for key, label in zip(keys, labels, strict=True):
        if key:
            spellings.setdefault(key, label)
    merged = {key: code for code, key in enumerate(spellings)}
    # Code −1 picks the last entry, and so stays −1.
    return np.array([merged.get(key, -1) for key in [*keys, ""]])[codes], list(spellings.values())


def _tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    text = " ".join(text.split())
    # Zero-width and control characters come along with pasted text.
    return text if text.isprintable() else "".join(filter(str.isprintable, text)).strip()


def _case_matters(labels: list[Any]) -> bool:
    """Return whether two labels differ in case as no typist's would, like "aBx" and "AbX"."""
    irregular = {
        text
        for text in map(str, labels)
        if text not in (text.lower(), text.upper(), text.title(), text.capitalize())
        and " " not in text
    }
    return len({text.casefold() for text in irregular}) < len(irregular)
