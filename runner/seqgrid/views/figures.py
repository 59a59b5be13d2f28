"""Every figure, defined once for the dashboard, the report and exported files.

A figure is drawn from the rows of one table that match the filters it follows. Where the chosen model
has none, the best one that has stands in. Users' text reaches a chart only as data,
never as a field name or an expression.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from seqgrid.views.datasets import COLOURS, PRIOR_COLOUR

WIDTH, HEIGHT = 420, 260
BLUE, RED = COLOURS[:2]
INK, FAINT = "#1c2430", "#e6e9ee"
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
THEME = {
    "font": FONT,
    "view": {"stroke": None},
    "title": {"anchor": "start", "fontSize": 15, "color": INK, "subtitleColor": "#566070", "offset": 12},
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": FAINT},
    "axisX": {"labelFlush": False, "labelSeparation": 6},
    "legend": {"labelFontSize": 11, "titleFontWeight": "normal", "labelLimit": 150},
}
SHARE = alt.Scale(domain=[0, 1])


@dataclass(frozen=True)
class Figure:
    name: str
    table: str
    follows: list[str]  # the filters that its rows must match
    needs: str | None  # a list that its rows must fill, or a field that must differ between them
    spec: dict[str, Any]


def _percent(channel: Any, field: str, title: str, **options: Any) -> Any:
    return channel(f"{field}:Q", title=title, axis=alt.Axis(format="~%", tickCount=6), **options)


def _tip(field: str, title: str) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=title, format=".1%")


def _by_model(chart: alt.Chart) -> alt.Chart:
    """The leading models, the prior and the chosen model, each in its own colour."""
    return chart.transform_filter("datum.featured || datum.model === model").encode(color="model:N")


def _points(chart: alt.Chart, size: int = 36) -> alt.Chart:
    """The one layer that sets the colours, since layers cannot share a range that comes from data."""
    colour = alt.Color("model:N", title=None, scale=alt.Scale(range={"field": "colour"}))
    return chart.mark_circle(size=size, opacity=1).encode(color=colour)


def _lines(chart: alt.Chart) -> Any:
    dashes = {"condition": {"test": "datum.prior", "value": [5, 4]}, "value": [1, 0]}
    return alt.layer(chart.mark_line().encode(strokeDash=dashes), _points(chart))


def _curves() -> alt.Chart:
    ranks = alt.Axis(tickCount=alt.ExprRef("clamp(span(domain('x')), 1, 10)"), format="d", grid=False)
    return (
        alt.Chart()
        .transform_calculate(rank="sequence(1, length(datum.curve) + 1)")
        .transform_flatten(["curve", "rank"])
        .encode(
            alt.X("rank:Q", title="Candidates (N)", axis=ranks, scale=alt.Scale(zero=False, nice=False)),
            _percent(alt.Y, "curve", "Top-N accuracy", scale=alt.Scale(zero=False)),
            tooltip=["model:N", "fragments:N", "rank:Q", _tip("curve", "accuracy")],
        )
    )


def nbest_models() -> Any:
    return _lines(_by_model(_curves())).properties(title="N-best accuracy by model")


def nbest_fragments() -> Any:
    label = "datum.length + (datum.overlap ? ', ' + format(datum.overlap, '~%') + ' overlap' : '')"
    colour = alt.Color(
        "cut:O",
        title="Fragment length",
        sort=alt.EncodingSortField("order", op="min"),
        scale=alt.Scale(scheme=alt.SchemeParams("viridis", extent=[0, 0.9])),
    )
    chart = (
        _curves().transform_calculate(cut=label, order="datum.length + datum.overlap").encode(color=colour)
    )
    return chart.mark_line(point=True).properties(title="N-best accuracy by fragment length")


def _against(field: str, title: str, number_format: str) -> Any:
    axis = alt.Axis(labelAngle=0, format=number_format, formatType="number")
    base = _by_model(alt.Chart()).encode(alt.X(f"{field}:O", title=title, axis=axis))
    points = base.encode(
        _percent(alt.Y, "top1", "Top-1 accuracy, with 95% interval"),
        tooltip=["model:N", _tip("top1", "top-1")],
    )
    return alt.layer(_intervals(base), _lines(points)).properties(title=f"Accuracy against {title.lower()}")


def _intervals(base: alt.Chart) -> alt.Chart:
    ends = {end: f"isValid(datum.ci_{end}) ? datum.ci_{end} : datum.top1" for end in ("low", "high")}
    return base.transform_calculate(**ends).mark_rule().encode(y="low:Q", y2="high:Q")


def length() -> Any:
    return _against("length", "Fragment length", "d")


def overlap() -> Any:
    return _against("overlap", "Overlap", "~%")


def heat_map() -> Any:
    def axis(parameter: str, **options: Any) -> alt.Axis:
        return alt.Axis(title=alt.ExprRef(parameter), labelOverlap=True, ticks=False, domain=False, **options)

    def value(parameter: str) -> str:
        return f"{parameter} ? datum.cells[1 + indexof(datum.axes, {parameter})] : ''"

    base = (
        alt.Chart()
        .transform_flatten(["cells"])
        .transform_calculate(top1="datum.cells[0]", across=value("across"), up=value("up"))
        .transform_aggregate(top1="max(top1)", groupby=["across", "up"])
        .transform_joinaggregate(lowest="min(top1)", highest="max(top1)", columns="distinct(across)")
        .transform_joinaggregate(rows="distinct(up)")
        .encode(
            alt.X("across:O", axis=axis("across", labelAngle=0, labelPadding=6)),
            alt.Y("up:O", sort="descending", axis=axis("up", labelPadding=6)),
            tooltip=["across:O", "up:O", _tip("top1", "top-1")],
        )
    )
    colour = alt.Color("top1:Q", title="Top-1", scale=alt.Scale(scheme="viridis"), legend={"format": "~%"})
    dark = "datum.top1 < (datum.lowest + datum.highest) / 2 + 1e-9"
    numbers = base.transform_filter("datum.columns <= 12 && datum.rows <= 16").mark_text(fontSize=11)
    return alt.layer(
        base.mark_rect(aria=False).encode(color=colour),
        numbers.encode(text=alt.Text("top1:Q", format=".1%"), color=_white_if(dark)),
    ).properties(title="Accuracy over the grid, best of any other parameter")


def _white_if(test: str) -> Any:
    return {"condition": {"test": test, "value": "white"}, "value": "black"}


def confusion() -> Any:
    def names(**options: Any) -> alt.Axis:
        return alt.Axis(
            labelLimit=170, labelFontSize=10, ticks=False, domain=False, labelPadding=5, **options
        )

    slant = alt.ExprRef("length(domain('x')) > 5 ? -50 : 0")
    base = (
        alt.Chart()
        .transform_flatten(["confusion"])
        .transform_calculate(
            actual="datum.names[datum.confusion[0]]",
            called="datum.names[datum.confusion[1]]",
            row="datum.confusion[0]",
            column="datum.confusion[1]",
            rows="datum.confusion[2]",
        )
        .transform_joinaggregate(total="sum(rows)", groupby=["row"])
        .transform_calculate(share="datum.rows / datum.total")
        .encode(
            alt.X(
                "called:N",
                title="Called",
                sort={"field": "column", "op": "min"},
                axis=names(labelAngle=slant),
            ),
            alt.Y("actual:N", title="True class", sort={"field": "row", "op": "min"}, axis=names()),
            tooltip=["actual:N", "called:N", "rows:Q", _tip("share", "share of class")],
        )
    )
    shades = alt.Scale(domain=[0, 1], range=["#f3f7fb", "#08306b"], interpolate="hcl")
    colour = alt.Color("share:Q", title="Of class", scale=shades, legend={"format": "~%"})
    numbers = base.transform_filter("length(datum.names) <= 10").mark_text(fontSize=12)
    return alt.layer(
        base.mark_rect(stroke="white").encode(color=colour),
        numbers.encode(text=alt.Text("rows:Q", format=","), color=_white_if("datum.share > 0.5")),
    ).properties(title="Confusion matrix, all repeats", width=HEIGHT + 40, height=HEIGHT + 20)


def classes() -> Any:
    base = (
        alt.Chart()
        .transform_flatten(["classes"])
        .transform_calculate(
            name="datum.names[datum.classes[0]]", recall="datum.classes[1]", precision="datum.classes[2]"
        )
        .transform_fold(["recall", "precision"])
        .transform_filter("isValid(datum.value)")
        .encode(
            _percent(alt.X, "value", "Share right", scale=alt.Scale(zero=False, domainMax=1, nice=True)),
            alt.Y("name:N", title=None, sort={"field": "recall", "op": "max", "order": "descending"}).axis(
                labelLimit=190, grid=True
            ),
            alt.Color(
                "key:N", title=None, scale=alt.Scale(domain=["recall", "precision"], range=[BLUE, RED])
            ),
            alt.Shape("key:N", title=None, scale=alt.Scale(domain=["recall", "precision"])),
            tooltip=["name:N", _tip("recall", "recall"), _tip("precision", "precision")],
        )
    )
    return base.mark_point(filled=True, size=60, opacity=0.9).properties(
        title="Accuracy by class", width=WIDTH - 100, height=alt.Step(18)
    )


def rejection() -> Any:
    chart = (
        _by_model(alt.Chart())
        .transform_flatten(["rejection"])
        .transform_calculate(rejected="datum.rejection[0]", error="datum.rejection[1]")
        .encode(
            _percent(alt.X, "rejected", "Least confident rows rejected", scale=SHARE),
            _percent(alt.Y, "error", "Error on the rest"),
            tooltip=["model:N", _tip("rejected", "rejected"), _tip("error", "error")],
        )
    )
    return _lines(chart).properties(title="Error against rejection")


def phases() -> Any:
    base = (
        alt.Chart()
        .transform_flatten(["phases"])
        .transform_calculate(
            phase="'Phase ' + datum.phases.phase",
            start="datum.phases.cumulative_coverage - datum.phases.coverage",
            stop="datum.phases.cumulative_coverage",
            error="datum.phases.error",
            cumulative="datum.phases.cumulative_error",
        )
        .transform_filter("isValid(datum.error)")
        .transform_calculate(middle="(datum.start + datum.stop) / 2", share="datum.stop - datum.start")
        .encode(tooltip=["phase:N", *(_tip(name, name) for name in ("share", "error", "cumulative"))])
    )
    scale = alt.Scale(domain=["In the phase", "So far"], range=[COLOURS[5], RED])
    return alt.layer(
        base.mark_rect(stroke="white").encode(
            _percent(alt.X, "start", "Rows answered", scale=SHARE),
            alt.X2("stop:Q"),
            _percent(alt.Y, "error", "Error"),
            alt.Y2(datum=0),
            alt.ColorDatum("In the phase", scale=scale, title=None),
        ),
        base.mark_line(point=True).encode(alt.ColorDatum("So far"), x="stop:Q", y="cumulative:Q"),
        base.mark_text(dy=-16, fontSize=11).encode(x="middle:Q", y="error:Q", text="phase:N"),
    ).properties(title="The cascade's phases")


def cost() -> Any:
    seconds = alt.X(
        "seconds:Q",
        title="Seconds of one core, for a repeat's whole search",
        scale=alt.Scale(type="log", padding=12, nice=False),
        axis=alt.Axis(format="~r", tickCount=4, grid=False),
    )
    base = _by_model(alt.Chart()).encode(seconds)
    points = _points(base, size=70).encode(
        _percent(alt.Y, "top1", "Top-1 accuracy, with 95% interval"),
        tooltip=["model:N", "fragments:N", "train:N", "seconds:Q", _tip("top1", "top-1")],
    )
    return alt.layer(_intervals(base), points).properties(title="Accuracy against compute time")


def lengths() -> Any:
    return (
        alt.Chart(title="Sequence lengths")
        .mark_rect(color=BLUE)
        .encode(
            alt.X(
                "start:Q", title="Letters", scale=alt.Scale(zero=False), axis={"grid": False, "tickCount": 6}
            ),
            alt.X2("stop:Q"),
            alt.Y("sequences:Q", title="Sequences", axis={"tickCount": 6, "tickMinStep": 1}),
            alt.Y2(datum=0),
            tooltip=["start:Q", "stop:Q", "sequences:Q"],
        )
    )


def runs() -> Any:
    base = alt.Chart().encode(
        alt.Y("run:N", title=None, sort=None, axis=alt.Axis(labelLimit=240, grid=True)),
        tooltip=["run:N", "best:N", _tip("top1", "top-1"), _tip("prior", "prior")],
    )
    scale = alt.Scale(domain=["Best model", "Prior"], range=[BLUE, PRIOR_COLOUR])
    dots = base.mark_circle(size=80, opacity=1)
    accuracy = _percent(alt.X, "top1", "Test top-1 accuracy, with 95% interval", scale=SHARE)
    return alt.layer(
        base.mark_rule(color=BLUE, strokeWidth=2).encode(x="ci_low:Q", x2="ci_high:Q"),
        dots.encode(accuracy, alt.ColorDatum("Best model", scale=scale, title=None)),
        dots.encode(alt.ColorDatum("Prior"), x="prior:Q"),
    ).properties(title="Each run's best model", height=alt.Step(30))


def _figure(draw: Callable[[], Any], table: str, follows: str, needs: str | None = None) -> dict[str, Any]:
    with debug_mode(False):  # checking against the schema takes seconds; the tests draw every figure
        spec = draw().properties(data=alt.NamedData("rows")).to_dict(validate=False)
    spec = {"width": WIDTH, "height": HEIGHT} | spec | {"config": THEME}
    return asdict(Figure(draw.__name__.replace("_", "-"), table, follows.split(), needs, spec))


def by_page() -> dict[str, list[dict[str, Any]]]:
    return {"validation": _of_run(True), "test-max": _of_run(False), "runs": [_figure(runs, "runs", "")]}


def _of_run(cells_on_validation: bool) -> list[dict[str, Any]]:
    one = "model split train fragments level"
    return [
        _figure(nbest_models, "accuracy", "split train fragments subset level"),
        _figure(nbest_fragments, "accuracy", "model split train subset level", needs="fragments"),
        _figure(length, "accuracy", "split train overlap subset level", needs="length"),
        _figure(overlap, "accuracy", "split train length subset level", needs="overlap"),
        _figure(heat_map, "cells", one if cells_on_validation else f"{one} subset"),
        _figure(cost, "accuracy", "split subset level"),
        _figure(confusion, "tested", one),
        _figure(classes, "tested", one),
        _figure(rejection, "tested", "split train fragments level", needs="rejection"),
        _figure(phases, "cascades", one),
        _figure(lengths, "lengths", "", needs="start"),
    ]
