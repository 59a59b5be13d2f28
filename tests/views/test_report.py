"""The report, exported figures and printed tables, with users' text kept as text."""

import csv
import io
import tomllib
from xml.etree import ElementTree

import pytest
from lab import AWKWARD

import seqgrid
from seqgrid.errors import UsageError
from seqgrid.results.verdict import verdict
from seqgrid.views.formats import render
from seqgrid.views.images import write_images

FIGURES = [
    "nbest-models",
    "nbest-fragments",
    "length",
    "overlap",
    "heat-map",
    "cost",
    "confusion",
    "classes",
    "rejection",
    "lengths",
]


def test_the_report_opens_offline_with_the_answer_and_every_figure(awkward, page, tmp_path):
    page.context.set_offline(True)
    page.goto(seqgrid.report(awkward.folder.path, tmp_path / "report.html").as_uri())
    page.wait_for_selector("#figures[aria-busy=false]")
    assert page.inner_text(".answer") == verdict(awkward)[0]
    assert [one.get_attribute("id") for one in page.locator("figure:has(svg.marks)").all()] == [
        f"figure-{name}" for name in FIGURES
    ]
    for figure in ("confusion", "classes"):
        assert set(AWKWARD) <= set(page.locator(f"#figure-{figure} text").all_text_contents())
    page.locator("#figure-classes .mark-symbol.role-mark path").first.hover(force=True)
    assert "recall" in page.inner_text("#vg-tooltip-element")
    assert page.locator("img, b, i").count() == 0
    assert tomllib.loads(page.inner_text("#method pre")) == awkward.manifest.experiment


def test_a_report_never_replaces_another_kind_of_file(awkward, tmp_path):
    (genes := tmp_path / "genes.fasta").write_text(">one\nACGT\n")
    with pytest.raises(UsageError, match="left alone"):
        seqgrid.report(awkward.folder.path, genes)
    assert genes.read_text() == ">one\nACGT\n"


def test_figures_export_as_svg_and_png(awkward, tmp_path):
    paths = write_images(awkward, tmp_path, {"level": "fragment", "across": "seconds"})
    assert [path.name for path in paths] == [f"{name}.{kind}" for name in FIGURES for kind in ("svg", "png")]
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in paths[1::2])
    texts = {path.stem: list(ElementTree.parse(path).getroot().itertext()) for path in paths[::2]}
    assert set(AWKWARD) <= set(texts["confusion"])
    assert texts["heat-map"].index("seconds") < texts["heat-map"].index("alpha")
    assert "fragment level" in " ".join(texts["cost"])
    with pytest.raises(UsageError, match="Did you mean 'fragment'"):
        write_images(awkward, tmp_path, {"level": "fragments"})


def test_a_cascade_gets_its_phases(client, tmp_path):
    spec = {"data": {"path": "builtin:splice"}, "model": [{"kind": "splice-hierarchy", "t1": 0.125}]}
    write_images(seqgrid.run(spec, tmp_path / "run", client), tmp_path, {})
    assert "Phase 4" in (tmp_path / "phases.svg").read_text()


def test_names_stay_text_in_printed_tables(awkward):
    rows = awkward.rows("classes")
    names = {row["class"] for row in csv.DictReader(io.StringIO(render(rows, "tsv")), delimiter="\t")}
    assert names == set(AWKWARD) - {"=1+1"} | {"'=1+1"}
    assert "<" not in render(rows, "markdown")
    assert r"\textbackslash{}input\{x\}\_\$" in render(rows, "latex")
    assert "\x1b" not in render([{"class": "\x1b[2J"}], "text")
