"""Figures as SVG and PNG files. assets/page.js makes the same choices for the page."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import wrap
from typing import Any

import vl_convert

from seqgrid.errors import DataError, UsageError, suggest
from seqgrid.results.nbest import Row
from seqgrid.results.run import Run
from seqgrid.store.files import publish
from seqgrid.views import content
from seqgrid.views.datasets import Datasets

HEAT_MAP_AXES = ("up", "across")


def write_images(run: Run, folder: Path, wanted: Mapping[str, str]) -> list[Path]:
    """Draw every figure that applies, for the filters in `wanted` and otherwise for the best model."""
    shown = content.of_run(Datasets(run))
    if not shown.tables["accuracy"]:
        raise DataError(f"{run.folder.path} has no results to draw yet.")
    specs = dict(_specs(shown, _choose(shown, wanted), wanted))
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, spec in specs.items():
        svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
        for suffix, image in (("svg", svg.encode()), ("png", vl_convert.svg_to_png(svg, ppi=300))):
            paths.append(folder / f"{name}.{suffix}")
            with publish(paths[-1]) as stream:
                stream.write(image)
    return paths


def _choose(shown: content.Content, wanted: Mapping[str, str]) -> Row:
    """The best row that has the wanted values."""
    names = [one["name"] for one in shown.filters]
    rows = shown.tables["accuracy"]
    for name, value in wanted.items():
        if name in HEAT_MAP_AXES:
            continue
        if name not in names:
            raise UsageError(f"There is no filter {name!r}. {suggest(name, [*names, *HEAT_MAP_AXES])}")
        _check(name, value, [row[name] for row in rows])
        rows = [row for row in rows if row[name] == value]
    return rows[0]


def _check(name: str, value: str, options: list[str]) -> None:
    if value not in options:
        raise UsageError(f"No result has {name}={value}. {suggest(value, options)}")


def _specs(shown: content.Content, chosen: Row, wanted: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    for figure in shown.figures:
        rows = _rows(shown.tables[figure["table"]], figure["follows"], chosen)
        if not rows or (figure["needs"] and not _offers(rows, figure["needs"])):
            continue
        values = {"model": chosen["model"]} | _axes(rows[0].get("axes", []), wanted)
        caption = [
            one["caption"].format(rows[0][one["name"]])
            for one in shown.filters
            if rows[0].get(one["name"]) and all(row[one["name"]] == rows[0][one["name"]] for row in rows)
        ]
        note = [rows[0]["note"]] if figure["name"] in ("confusion", "classes") and rows[0]["note"] else []
        yield (
            figure["name"],
            figure["spec"]
            | {
                "title": {"text": figure["spec"]["title"], "subtitle": wrap(", ".join(caption + note), 84)},
                "params": [{"name": name, "value": value} for name, value in values.items()],
                "datasets": {"rows": rows},
            },
        )


def _rows(table: list[Row], follows: list[str], chosen: Row) -> list[Row]:
    rows = [row for row in table if all(row[name] == chosen[name] for name in follows if name != "model")]
    if "model" not in follows:
        return rows
    return [row for row in rows if row["model"] == chosen["model"]] or rows[:1]


def _offers(rows: list[Row], field: str) -> bool:
    first = rows[0][field]
    return bool(first) if isinstance(first, list) else any(row[field] != first for row in rows)


def _axes(axes: list[str], wanted: Mapping[str, str]) -> dict[str, str]:
    chosen = {name: wanted[name] for name in HEAT_MAP_AXES if name in wanted and axes}
    for name, value in chosen.items():
        _check(name, value, axes)
    free = (axis for axis in axes if axis not in chosen.values())
    return {name: chosen.get(name) or next(free, "") for name in reversed(HEAT_MAP_AXES)}
