"""Settings and times in words, and users' text kept as text wherever it is shown."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seqgrid.store.manifest import Setting

_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[+-]?\d*\.?\d+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after the \\ that ends a row, these two would be read as its options
        "*": "{*}",
    }
)


def spreadsheet_safe(text: str) -> str:
    """`text`, after an apostrophe if a spreadsheet would run it. A lone sign or a number is left alone.

    >>> [spreadsheet_safe(text) for text in ("=A1", "+", "-1")]
    ["'=A1", '+', '-1']
    """
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def terminal_safe(text: str) -> str:
    return _CONTROL.sub(lambda control: repr(control[0])[1:-1], text)


def markdown_safe(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", terminal_safe(text)).translate(_HTML)


def latex_safe(text: str) -> str:
    return terminal_safe(text).translate(_LATEX)


def describe(setting: "Setting") -> str:
    split = "" if setting.split == "given" else f"split by {setting.split}, "
    return f"{describe_rows(setting)}, {split}{describe_train(setting)}"


def describe_rows(setting: "Setting") -> str:
    overlap = f" overlapping {100 * setting.overlap:.4g}%" if setting.overlap else ""
    return f"{setting.length}-letter fragments{overlap}" if setting.length else "whole sequences"


def describe_train(setting: "Setting") -> str:
    train = setting.train
    if setting.split == "given":
        return "given test set"
    return f"{train:,} training rows" if isinstance(train, int) else f"{100 * train:.4g}% training"


def percent(share: float) -> str:
    """A share that is not nothing never reads as 0.0%."""
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
