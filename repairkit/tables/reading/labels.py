"""When two labels are the same, however they were typed."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_TRUTH_VALUES = {"yes": "1", "true": "1", "no": "0", "false": "0"}
#: What a key leaves out: spaces, but not those between digits as in "row 1 12" and "row 11 2",
#: and the decimals of a whole number. Each line is one label.
_IDLE_SPACE = re.compile(r" (?:(?<!\d )|(?!\d))")
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0$", re.MULTILINE)
#: Among words set between spaces: a blank one, and those whose key is not their lower case.
_RESPELT = ("  ", ".0 ", *(f" {word} " for word in _TRUTH_VALUES))


def label_keys(labels: list[Any]) -> list[str]:
    """Return what is left of each label without its spacing, case and type. A blank gives "".

    So 7, 7.0 and " 7" have one key, and so have 1, True and "Yes", or a date and its midnight.
    "007" and "7.10" keep their digits. Codes that only their case tells apart are their own keys.
    """
    texts = _tidy(list(map(str, labels)))
    # One pass over one text is far faster than a pass for each of a million labels.
    lines = _IDLE_SPACE.sub("", "\n".join(texts).casefold()).replace(" 00:00:00", "")
    keys = (_WHOLE_NUMBER.sub(r"\1", lines) if ".0" in lines else lines).split("\n")[: len(texts)]
    distinct = set(keys)
    if len(distinct) < len(keys) and _case_matters(texts):
        counts = Counter(keys)
        keys = [text if counts[key] > 1 else key for text, key in zip(texts, keys, strict=True)]
    return (
        keys if distinct.isdisjoint(_TRUTH_VALUES) else [_TRUTH_VALUES.get(at, at) for at in keys]
    )


def label_key(label: Any) -> str:
    """Return the key of one label."""
    return label_keys([label])[0]


def merge_spellings(codes: NDArray[Any], labels: list[Any]) -> tuple[NDArray[Any], list[Any]]:
    """Give each label one code and its first spelling, and mark the blank ones as missing."""
    kinds = set(map(type, labels))
    if not any(issubclass(kind, str | bytes) for kind in kinds):
        return codes, labels
    if kinds != {str}:
        labels = [at.decode(errors="replace") if isinstance(at, bytes) else at for at in labels]
    elif _have_one_spelling(labels):
        return codes, labels
    labels = _tidy(labels)
    keys = label_keys(labels)
    if len({"", *keys}) > len(keys):
        return codes, labels
    merged, _ = pd.factorize(np.array([key or None for key in keys], dtype=object))
    _, firsts = np.unique(merged, return_index=True)
    # Code −1 picks the last entry, and so stays −1.
    return np.append(merged, -1)[codes], [labels[at] for at in firsts if merged[at] >= 0]


def _have_one_spelling(texts: list[str]) -> bool:
    """Return True if one pass shows that no two of these have one key, as for most IDs."""
    whole = " ".join(["", *texts, ""])
    if not (whole.isascii() and whole.isprintable()) or whole.count(" ") > len(texts) + 1:
        return False
    lower = whole.lower()
    has_one_case = whole == lower or whole == whole.upper()
    return has_one_case and not any(sign in lower for sign in _RESPELT)


def _tidy(labels: list[Any]) -> list[Any]:
    """Return text without stray spaces, and without the invisible characters of pasted text."""
    whole = " ".join(["|", *map(str, labels), "|"])
    if whole.isascii() and whole.isprintable() and "  " not in whole:
        return labels
    return [_tidy_text(label) if isinstance(label, str) else label for label in labels]


def _tidy_text(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text if text.isprintable() else "".join(filter(str.isprintable, text)).strip()


def _case_matters(texts: list[str]) -> bool:
    """Return whether two labels differ in case as no typist's would, like "aBx" and "AbX"."""
    irregular = {
        text
        for text in texts
        if text not in (text.lower(), text.upper(), text.title(), text.capitalize())
        and " " not in text
    }
    return len({text.casefold() for text in irregular}) < len(irregular)
