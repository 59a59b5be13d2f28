"""`seqgrid scan`: recall of known sites, false calls in a genome without introns, and speed.

    python experiments/benchmarks/scan.py TRAIN.fasta TEST.fasta GENOME.fasta [--letters 100000]

TRAIN and TEST hold windows of one length, with `label=site` or `label=decoy` in their headers. The peer is
what one would write with scikit-learn: gradient-boosted trees on the one-hot windows at the same
candidates. Its CPU time leaves out start-up, reading and writing; seqgrid's includes them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import seqgrid
from seqgrid.data import alphabet
from seqgrid.data.load import read_dataset
from seqgrid.data.records import read_batches
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source
from seqgrid.models.encodings import one_hot

SCORES = (10, 100, 250, 500, 900)
PEER_LETTERS = 300_000  # of each sequence; the peer's time is scaled up from them


def cpu_seconds():
    return sum(os.times()[:4])


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "seqgrid", *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def scan(model, fasta):
    bed = command("scan", model, fasta, "--min-score", str(min(SCORES)), "--workers", "1")
    return [line.split("\t") for line in bed.splitlines()]


def time_peer(train, genome, site):
    peer = HistGradientBoostingClassifier(random_state=0).fit(one_hot(train.sequences.matrix()), train.labels)
    width, ends = train.sequences.width, [alphabet.encode(end) for end in site["ends"]]
    started = cpu_seconds()
    for strands in (genome, genome.reverse_complement()):
        for codes in (strands[place] for place in np.flatnonzero(strands.lengths >= width)):
            windows = sliding_window_view(codes, width)
            pairs = windows[:, site["position"] : site["position"] + 2]
            starts = np.flatnonzero(np.any([(pairs == end).all(axis=1) for end in ends], axis=0))
            for at in range(0, len(starts), 4096):
                peer.predict_proba(one_hot(windows[starts[at : at + 4096]]))
    return cpu_seconds() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("train", "test", "genome"):
        parser.add_argument(name)
    parser.add_argument("--letters", type=int, help="scan only the start of each of the genome's sequences")
    options = parser.parse_args()
    train, test = (
        read_dataset(Source(path=path, label="label"), Path.cwd()) for path in (options.train, options.test)
    )
    batches = read_batches(Path(options.genome), 1 << 20)
    texts = [text[: options.letters] for batch in batches for text in batch.sequences.strings()]
    with tempfile.TemporaryDirectory() as folder:
        run, model, genome = (Path(folder, name) for name in ("run", "site.model", "genome.fasta"))
        genome.write_text("".join(f">s{place}\n{text}\n" for place, text in enumerate(texts)))
        experiment = {"data": {"path": options.train, "label": "label"}, "model": [{"kind": "site-boost"}]}
        seqgrid.run(experiment, run, workers=1)
        command("export", run, "--out", model)
        (site,) = seqgrid.load_model(model).sites["sites"]
        known = {name for name, label in zip(test.ids, test.labels, strict=True) if label == "site"}
        found = [
            int(score)
            for name, start, _, _, score, strand in scan(model, options.test)
            if name in known and (int(start), strand) == (site["position"], "+")
        ]
        started = cpu_seconds()
        false = [int(fields[4]) for fields in scan(model, genome)]
        seconds = cpu_seconds() - started
    mbp = sum(map(len, texts)) / 1e6
    print("least score\trecall\tfalse calls per Mbp")
    for least in SCORES:
        hits, calls = (sum(score >= least for score in scores) for scores in (found, false))
        print(f"{least}\t{hits / len(known):.3f}\t{calls / mbp:.1f}")
    sample = Sequences.of([text[:PEER_LETTERS] for text in texts])
    with threadpool_limits(1):
        peer = time_peer(train, sample, site) * 1e6 * mbp / len(sample.codes)
    print(f"{mbp:.2f} Mbp in CPU time: seqgrid {seconds:.1f} s, scikit-learn {peer:.1f} s")
    print(f"seqgrid is {peer / seconds:.2f} times as fast")


if __name__ == "__main__":
    main()
