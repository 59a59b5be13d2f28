import pytest

from seqgrid.engine.spec import load_experiment
from seqgrid.errors import UsageError

CLEAN = '[data]\npath = "gènes.fa"\n\n[split]\ntrain = 0.7\n\n[[model]]\nkind = "markov"\n'


@pytest.mark.parametrize("text", ["\ufeff" + CLEAN, CLEAN.replace("\n", " \r\n"), CLEAN.replace("\n", "\r")])
def test_byte_order_marks_and_line_ends_change_nothing(text, tmp_path):
    (tmp_path / "x.toml").write_bytes(text.encode())
    experiment = load_experiment(tmp_path / "x.toml")[0]
    assert (experiment.data.path, experiment.split.train) == ("gènes.fa", [0.7])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"markov"', "\u201cmarkov\u201d", "line 8.*curly quotes"),
        ('"markov"', "markov", "The line is 'kind = markov'. Put text in quotes"),
        ("train =", "train\u00a0=", "no-break space"),
        ("[data]", "```toml\n[data]", "code fence"),
        ("gènes.fa", r"C:\Users\x.fa", "single quotes"),
        ("0.7", "0,7", "Write a number as 0.8"),
        ("0.7", "70%", "Write a number as 0.8"),
        ("0.7", '"0.7"', "without quotes"),
        ("train", "Train", "no key 'split.Train'. Did you mean 'train'"),
        ("train = 0.7", 'by = "SIMILARITY"', "Did you mean 'similarity'"),
        ("path", "# path", "'data.path' is missing"),
    ],
)
def test_a_mistake_is_named(old, new, message, tmp_path):
    (tmp_path / "x.toml").write_bytes(CLEAN.replace(old, new).encode())
    with pytest.raises(UsageError, match=f"x.toml.*{message}"):
        load_experiment(tmp_path / "x.toml")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(encoding, tmp_path):
    (tmp_path / "x.toml").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(UsageError, match="save it as UTF-8"):
        load_experiment(tmp_path / "x.toml")
