import pytest

from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source
from seqgrid.errors import DataError


def fasta(*headers):
    return "".join(f">{header}\nACGT\n" for header in headers)


@pytest.mark.parametrize("label", [None, "species"])
def test_a_spreadsheet_of_labels(label, inputs, clean, records):
    source = Source(path="unlabelled.fasta", labels="labels_spreadsheet.csv", label=label)
    assert records(read_dataset(source, inputs)) == clean


def test_a_table_of_lineages(inputs, clean, records):
    def read(rank):
        return read_dataset(Source(path="unlabelled.fasta", labels="taxonomy.tsv", label=rank), inputs)

    assert records(read("species")) == clean
    assert read("genus").labels == [label.partition("_")[0] for _, label, _ in clean]


@pytest.mark.parametrize(
    "header",
    [
        "a k__Bacteria; p__Firmicutes; c__Bacilli; o__Bacillales; f__Bacillaceae; g__Bacillus; s__",
        "a d__Bacteria;p__Firmicutes;g__Bacillus [location=1..9] [ssu_len=9]",
        "a.1.1500 Bacteria;Firmicutes;Bacilli;Bacillales;Bacillaceae;Bacillus;Bacillus subtilis",
        "a D_0__Bacteria;D_1__Firmicutes;D_2__Bacilli;D_3__Bacillales;D_4__Bacillaceae;D_5__Bacillus",
        'a B. subtilis\tLineage=Root;rootrank;Bacteria;domain;"Firmicutes";phylum;Bacillus;genus',
        "a\tRoot;Bacteria;Firmicutes;Bacilli;Bacillales;Bacillaceae;Bacillus",
        "a;tax=d:Bacteria,p:Firmicutes,g:Bacillus;",
        "a\tBacteria(100);Firmicutes(99);Bacilli(99);Bacillales(98);Bacillaceae(98);Bacillus(97);",
        "a\tB. subtilis; 168\tBacteria; Firmicutes; Bacilli; Bacillales; Bacillaceae; Bacillus",
        "Bacteria;Firmicutes;Bacilli;Bacillales;Bacillaceae;Bacillus;",
        "B_subtilis|a|refs|k__Bacteria;p__Firmicutes;g__Bacillus",
    ],
)
def test_lineage_styles(header, load):
    found = [load(fasta(header), label=rank).labels for rank in ("phylum", "Genus")]
    assert found == [["Firmicutes"], ["Bacillus"]]


def test_a_lineage_that_stops_short_is_left_out_and_named(load):
    data = load(
        fasta("a g__Vibrio; s__cholerae", "b g__Vibrio; s__", "c g__Vibrio; s__uncultured"), label="species"
    )
    assert data.labels == ["Vibrio cholerae"]
    assert data.notes == ("Left out 2 records whose lineage names no species: 'b', 'c'.",)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("a host=Mus musculus year=2020", {"label": "host"}),
        ('a host="Mus musculus" partial', {"label": "HOST"}),
        ("a [gene=x] [host=Mus musculus]", {"label": "host"}),
        ("a;size=3;host=Mus musculus;", {"label": "host"}),
        ("a|Mus musculus|2020", {"label": 2}),
        ("a\tx\tMus musculus", {"label": -1}),
        ("a::Mus musculus::x", {"label": 2, "separator": "::"}),
        ("NM_1 Mus musculus actin", {"pattern": r" (\w+ \w+)"}),
        ("NM_1 Mus musculus actin", {"pattern": r"(?P<host>M\w+ m\w+) (?P<gene>\w+)", "label": "host"}),
    ],
)
def test_labels_in_headers(header, options, load):
    assert load(fasta(header), **options).labels == ["Mus musculus"]


def test_a_header_that_is_only_a_label(load):
    with pytest.raises(DataError, match="use `label = 1`"):
        load(fasta(*"010101"))
    assert load(fasta(*"010101"), label=1).labels == list("010101")


def test_a_field_that_could_be_the_label_is_suggested(load):
    with pytest.raises(DataError, match=r"\(--label 2\) would give 2 classes"):
        load(fasta("a|x", "b|x", "c|y", "d|y"))


def test_groups_are_named_as_labels_are(load):
    data = load(fasta("a label=x genome=1", "b label=x genome=2", "c label=y genome=2"), group="genome")
    assert (data.labels, data.groups) == (["x", "x", "y"], ["1", "2", "2"])


def test_a_table_may_label_whole_files(inputs, tmp_path):
    (tmp_path / "gram.tsv").write_text(
        "Eubacterium_hallii\tpositive\nTreponema_pallidum\tnegative\nVibrio_coralliilyticus\tnegative\n"
    )
    data = read_dataset(Source(path=str(inputs / "by_class"), labels="gram.tsv"), tmp_path)
    assert data.labels == ["positive"] * 4 + ["negative"] * 8


def test_numeric_ids_are_not_mistaken_for_row_numbers(load):
    assert load(fasta(1, 2, 3), table=",id,label\n1,3,x\n2,1,y\n3,2,y\n").labels == ["y", "y", "x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"'site' \(2 classes\), 'host' \(2 classes\)|'host' \(2 classes\), 'site' \(2 classes\)"),
        ({"label": "hots"}, "Did you mean 'host'"),
        ({"label": "year"}, "no 'year' for 3 of the records: 'b', 'c', 'd'"),
        ({"table": "id,label\na,x\nb,x\nc,y\nd,y\na,y\n"}, "'a' as 'x' on line 2 and as 'y' on line 6"),
        ({"table": "id,label\nA1,x\nB1,y\n"}, "holds no id of"),
    ],
)
def test_unclear_labels_are_refused(options, message, load):
    with pytest.raises(DataError, match=message):
        load(
            fasta("a host=x site=1 year=1", "b host=x site=2", "c host=y site=1", "d host=y site=2"),
            **options,
        )


def test_labels_that_differ_only_in_case_are_pointed_out(load):
    data = load(fasta("a label=Mouse", "b label=mouse"))
    assert data.classes == ["Mouse", "mouse"]
    assert "differ only in case" in data.notes[-1]
