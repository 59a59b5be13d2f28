import csv
import gzip
import io
import random

import pytest

from seqgrid.data.records import expand_paths
from seqgrid.errors import DataError


def saved(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def as_a_spreadsheet_might(rng, heading, rows):
    """The same table, with a random mix of the things that people and their programs vary."""
    order = rng.sample(range(len(heading)), len(heading))
    heading = list(map(rng.choice([str, str.upper, str.title, " {} ".format]), heading))
    table = [[row[column] for column in order] for row in [heading, *rows]]
    if rng.random() < 0.5:
        table.insert(rng.randrange(1, len(table)), rng.choice([[], [""] * len(order)]))
    if rng.random() < 0.5:
        table = [["Isolates, spring batch"], ["Exported", "2024-03-01"], [], *table]
    if rng.random() < 0.3:
        table.append(["Total" if column == 0 else "" for column in order])
    if rng.random() < 0.5:
        table = [row + [""] * (len(order) + 1 - len(row)) for row in table]
    return rng.choice(["", "\ufeff"]) + saved(
        table,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )


@pytest.mark.parametrize("seed", range(60))
def test_sequence_and_label_tables_however_they_are_saved(seed, clean, inputs, load, records):
    rng = random.Random(seed)
    expected = [(name, label.replace("_", ", é; "), text) for name, label, text in clean]
    rows = [[*row, f"{rng.random():.3f}".replace(".", rng.choice(".,"))] for row in expected]
    options = rng.choice([{}, {"label": "species"}])
    table = as_a_spreadsheet_might(rng, ["id", "species", "sequence", "depth"], rows)
    assert records(load(table, **options)) == expected
    rows = [[name, label, depth] for name, label, _, depth in rows] + [["other", "Unused", "1"]]
    table = as_a_spreadsheet_might(rng, ["id", "species", "depth"], rng.sample(rows, len(rows)))
    assert records(load((inputs / "unlabelled.fasta").read_text(), table=table, **options)) == expected


def test_the_four_layouts_of_the_splice_set_agree(load, tmp_path):
    with gzip.open(expand_paths("builtin:splice", tmp_path)[0], "rt") as stream:
        rows = sorted((line.split() for line in list(stream)[1:]), key=lambda row: row[1])
    # As in the UCI file, a name may occur twice.
    rows = [(label, f"HUM-{label}-{min(place, 3188)}", text) for place, (_, label, text) in enumerate(rows)]
    padded = "".join(f"{label + ',':<7}{name + ',':<32}{text}\n" for label, name, text in rows)
    attributes = ["Instance_name string", *(f"attribute_{n} {{A,C,G,T}}" for n in range(1, 61)), "Class {N}"]
    layouts = [
        padded,
        "Class, Donor,    Sequence\n" + padded,
        saved(
            [["Label", "Donor", *range(1, 61)], *([label, f"  {name}", *text] for label, name, text in rows)]
        ),
        "% Primate junctions, 1992\n@relation splice\n"
        + "".join(f"@attribute {attribute}\n" for attribute in attributes)
        + "@data\n"
        + saved([name, *text, label] for label, name, text in rows)
        + "%\n%\n",
    ]
    for layout in layouts:
        data = load(layout)
        assert list(zip(data.labels, data.ids, data.sequences.strings(), strict=True)) == rows


def test_signs_are_labels_and_tabs_are_padding(clean, load, records):
    rows = [(name, "+-"[place % 2], text) for place, (name, _, text) in enumerate(clean)]
    assert records(load("".join(f"{sign},{name},\t\t{text.lower()}\n" for name, sign, text in rows))) == rows


@pytest.mark.parametrize("order", [sorted, lambda names: names[::-1]], ids=["alphabetical", "reversed"])
def test_numbered_positions_are_read_in_their_own_order(order, clean, load):
    names = order(["class", *(f"p{number}" for number in range(1, 21))])
    rows = [
        [label if name == "class" else text[int(name[1:]) - 1] for name in names] for _, label, text in clean
    ]
    assert load(saved([names, *rows])).sequences.strings() == [text[:20] for *_, text in clean]


@pytest.mark.parametrize("heading", ["{}", "pos{}", "up{1}"])
def test_upstream_positions_count_down(heading, clean, load):
    names = [heading.format(*[number, -number][: 1 + ("1" in heading)]) for number in range(-20, 0)]
    table = saved([[*names, "class"], *([*text[:20], label] for _, label, text in clean)])
    assert load(table).sequences.strings() == [text[:20] for *_, text in clean]


def test_a_one_letter_label_is_not_a_position(clean, load):
    rows = [[*text[:20], "YN"[place % 2]] for place, (*_, text) in enumerate(clean)]
    data = load(saved([[*(f"p{number}" for number in range(20)), "site"], *rows]))
    assert (data.sequences.width, data.labels) == (20, ["Y", "N"] * 6)


def test_ids_and_labels_stay_as_typed(clean, load, records):
    labels = ["01", "1.0", "NA", "1e3", "=A1", "true"]
    rows = [(f"00{place}", labels[place % 6], text) for place, (*_, text) in enumerate(clean)]
    data = load(saved([["id", "label", "seq"], *rows]))
    assert records(data) == rows
    assert "taken as classes: 'NA'" in data.notes[-1]


def test_labels_that_look_the_same_are_one_class(clean, load):
    spellings = ["B. céréus", "B.\u00a0céréus", "B. ce\u0301re\u0301us", "\u200bB. céréus "]
    rows = [[label, clean[0][2]] for label in spellings]
    assert load(saved([["espe\u0300ce", "seq"], *rows]), label="espèce").classes == ["B. céréus"]


def test_r_gives_its_row_names_no_heading(clean, load, records):
    assert records(load(saved([["label", "seq"], *clean], delimiter=" "))) == clean


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("g0,E. coli, K12,ACGTACGTACGTACGT", "line 6 has 4 cells"),
        ('g0,"E. coli,ACGTACGTACGTACGT', "line 6: a quotation mark is never closed"),
        ("g0,,ACGTACGTACGTACGT", "no 'label' for 1 of the records: 'g0'"),
        ("g0,#N/A,ACGTACGTACGTACGT", "a spreadsheet error as 'label' for 1 of the records: 'g0'"),
        ("g0,x,ACGTACGT!CGTACGT", r"line 6 \('g0'\): letter 9 is '!'"),
        ("g1,x,ACGTACGTACGTACGT", "lines 2 and 6 have the same id, 'g1'"),
    ],
)
def test_a_bad_row_is_named(row, message, clean, load):
    with pytest.raises(DataError, match=message):
        load(saved([["id", "label", "seq"], *clean[:4]]) + row + "\n" + saved(clean[4:]))


@pytest.mark.parametrize("labels", [["E. coli, K12", "Mus"], ["E. coli, K12", "Mus, wild"]])
def test_an_unquoted_separator_is_not_taken_for_row_names(labels, clean, inputs, load):
    table = "id,label\n" + "".join(f"g{number},{labels[number % 2]}\n" for number in range(1, 13))
    with pytest.raises(DataError, match="has 3 cells, but the table has 2 columns"):
        load((inputs / "unlabelled.fasta").read_text(), table=table)


def test_overlapping_kmers_are_joined_and_blocks_are_not(clean, load):
    texts = [text for *_, text in clean]
    for size, step in ((6, 1), (3, 3), (10, 10)):
        spelt = [" ".join(text[at : at + size] for at in range(0, 151 - size, step)) for text in texts]
        table = saved([["sequence", "label"], *zip(spelt, "01" * 6, strict=True)], delimiter="\t")
        assert load(table).sequences.strings() == texts


def test_two_sequence_columns_need_a_choice(clean, load):
    table = saved([["label", "left", "right"], *([label, text[:30], text[30:]] for _, label, text in clean)])
    with pytest.raises(DataError, match="'left' or 'right'"):
        load(table)
    assert load(table, sequence="right", label="label").sequences.width == 120
