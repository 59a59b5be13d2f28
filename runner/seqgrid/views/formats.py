"""Tables as text, for people and for programs."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from seqgrid.results.text import describe, latex_safe, markdown_safe, spreadsheet_safe, terminal_safe
from seqgrid.store.manifest import Setting

Rows = Sequence[Mapping[str, Any]]

# Fractions that people read as percentages. Programs get every number as it is.
_PERCENT = re.compile(
    r"top\d+|sd|ci_(low|high)|balanced_accuracy|macro_f1|(cumulative_)?(coverage|error)|error_(of_all_rows|within_class)"
    r"|recall|precision|rejected|(train_)?share|test_(identical|similar|overlapping)|best_ahead_by"
)


def render(rows: Rows, style: str, classes: int | None = None) -> str:
    """`rows` as text, tsv, json, markdown or latex. Text leaves out ranks past the number of `classes`."""
    if style == "json":
        return json.dumps(rows, indent=1)
    if not rows:
        return ""
    if style == "tsv":
        return _tsv(rows)
    if style == "text":
        return _text(rows, classes)
    if style == "markdown":
        return _aligned(rows, list(rows[0]), markdown_safe, "pipe")
    return _aligned(rows, list(rows[0]), latex_safe, "latex_raw")


def readable(column: str, value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if _PERCENT.fullmatch(column):
        return f"{100 * value:z.{2 if 'error' in column else 1}f}"
    return (
        f"{value:.3f}" if re.match("(cumulative_)?correlation|auroc|auprc|seconds", column) else f"{value:g}"
    )


def _tsv(rows: Rows) -> str:
    def plain(value: Any) -> Any:
        return (
            spreadsheet_safe(value)
            if isinstance(value, str)
            else round(value, 10)
            if type(value) is float
            else value
        )

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(plain, rows[0]))
    writer.writerows(map(plain, row.values()) for row in rows)
    return text.getvalue().removesuffix("\n")


def _aligned(rows: Rows, columns: list[str], escape: Callable[[str], str], style: str) -> str:
    cells = [[escape(readable(column, row[column])) for column in columns] for row in rows]
    align = ["left" if any(isinstance(row[column], str) for row in rows) else "right" for column in columns]
    return tabulate(cells, list(map(escape, columns)), style, colalign=align, disable_numparse=True)


def _text(rows: Rows, classes: int | None) -> str:
    """To fit a terminal: a block for each setting, without the columns that say nothing."""
    hidden = {"selection", "untested"} | {f"top{rank}" for rank in range(max(classes or 100, 2), 101)}
    if "subset" in rows[0]:
        after_cell = list(rows[0])[list(rows[0]).index("cell") + 1 :]
        hidden |= {"repeats", *after_cell} | (
            {"missing"} if not any(row["missing"] for row in rows) else set()
        )
    columns = [
        name for name in rows[0] if name not in hidden and any(row[name] not in (None, "") for row in rows)
    ]
    if "model" not in rows[0]:
        return _aligned(rows, columns, terminal_safe, "simple")
    blocks = defaultdict(list)
    for row in rows:
        blocks[Setting(*(row[name] for name in Setting._fields))].append(row)
    columns = [name for name in columns if name not in Setting._fields]
    texts = []
    for setting, block in blocks.items():
        title = describe(setting).capitalize()
        if "selection" in block[0]:
            repeats = max(row["repeats"] for row in block)
            title += (
                f"; percent, {repeats} repeat{'s' * (repeats != 1)}, cells chosen by {block[0]['selection']}"
            )
        texts.append(f"{title}\n{_aligned(block, columns, terminal_safe, 'simple')}")
    return "\n\n".join(texts)
