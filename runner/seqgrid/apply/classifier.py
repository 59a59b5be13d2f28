"""An exported model: calls with calibrated confidence, and the way to and from its file."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqgrid.apply.calls import REASONS, STEPS, Calls, Options, columns
from seqgrid.apply.confidence import Confidence
from seqgrid.apply.foreign import Content, ForeignTest
from seqgrid.apply.scorer import Scorer
from seqgrid.data.fragments import Cut
from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError
from seqgrid.models import KINDS, family
from seqgrid.models.markov.chains import Chains
from seqgrid.models.protocol import Arrays, Model
from seqgrid.store.model_file import damaged, read_model, too_new, write_model

if TYPE_CHECKING:
    import pandas as pd

BLOCK_SCORES = 1 << 19
BLOCK_READS = 1 << 13


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """What `seqgrid export` saves and `seqgrid.load_model` returns.

    >>> import seqgrid
    >>> seqgrid.load_model("species.model").predict(["ACGT" * 40])  # doctest: +SKIP
    """

    scorer: Scorer
    confidence: Confidence
    foreign: ForeignTest | None
    shortest: int  # bases that a read needs
    sites: dict[str, Any] | None  # what `scan` needs to know
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Classifier: {self.model!r}, {len(self.classes)} classes>"

    @property
    def model(self) -> Model:
        """The fitted estimator."""
        return self.scorer.model

    @cached_property
    def classes(self) -> list[str]:
        return self.model.classes_.tolist()

    @cached_property
    def unclassified(self) -> str:
        """The label of a read with no call. It gains brackets if a class has that name."""
        label, taken = "unclassified", {name.casefold() for name in self.classes}
        while label in taken:
            label = f"({label})"
        return label

    def predict(
        self, reads: Iterable[str], top: int = 3, min_confidence: float = 0.0, keep_foreign: bool = False
    ) -> "pd.DataFrame":
        """One row for each read, with the columns of `seqgrid predict` after `id`."""
        import pandas as pd

        calls = self.classify(Sequences.of(reads), Options(top, min_confidence, keep_foreign))
        labels = np.array([*self.classes, None], object)[calls.classes]
        labels[calls.reasons > 0, 0] = self.unclassified
        chances = np.where(calls.classes < 0, np.nan, calls.confidence / STEPS)
        chances[calls.reasons > 0, 0] = 0
        values = [column for pair in zip(labels.T, chances.T, strict=True) for column in pair]
        values.append(np.array(REASONS)[calls.reasons])
        return pd.DataFrame(dict(zip(columns(labels.shape[1]), values, strict=True)))

    def predict_files(
        self,
        paths: str | Path | Sequence[str | Path],
        out: str | Path | None = None,
        top: int = 3,
        min_confidence: float = 0.0,
        keep_foreign: bool = False,
        workers: int | None = None,
    ) -> dict[str, dict[str, int]]:
        """Stream files to the table `out`, as `seqgrid predict` does. Returns each file's counts by label."""
        from seqgrid.apply.predict import predict_files

        return predict_files(self, paths, out, Options(top, min_confidence, keep_foreign), workers)

    def classify(self, rows: Sequences, options: Options) -> Calls:
        top = min(options.top, len(self.classes))
        classes, confidence = np.empty((2, len(rows), top), np.int32)
        calls = Calls(classes, confidence, np.zeros(len(rows), np.int32))
        step = max(1, min(BLOCK_READS, BLOCK_SCORES // len(self.classes)))
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            part = Calls(calls.classes[block], calls.confidence[block], calls.reasons[block])
            self._fill(part, rows.block(start, start + step), options)
        calls.classes[calls.reasons > 0] = -1
        return calls

    def _fill(self, calls: Calls, rows: Sequences, options: Options) -> None:
        from seqgrid.apply.read_kernels import best_classes

        content, lengths = Content.of(rows), rows.lengths
        calls.reject(lengths < self.shortest, "short")
        calls.reject(lengths > (self.scorer.window or np.inf), "long")
        calls.reject(content.too_ambiguous, "ambiguous")
        scored = calls.reasons == 0
        if not scored.any():
            return
        which = slice(None) if scored.all() else scored
        scores, familiarity = self.scorer.score(rows if scored.all() else rows.take(scored))
        best, content = np.empty((len(scores), calls.classes.shape[1]), np.int32), content.take(which)
        best_classes(scores, self.model.tie_order(), best)
        calls.classes[which] = best
        calls.confidence[which] = np.rint(self.confidence.of(scores, best, content.usable) * STEPS)
        if self.foreign and not options.keep_foreign:
            foreign = np.zeros(len(rows), bool)
            foreign[which] = self.foreign.rejects(familiarity, content)
            calls.reject(foreign, "foreign")
        calls.reject(calls.confidence[:, 0] / STEPS < options.min_confidence, "unsure")

    def save(self, path: str | Path) -> None:
        scorer, name = self.scorer, type(self.model).__name__
        header = {
            "kind": next(kind for kind, (_, known) in KINDS.items() if known == name),
            "kind_version": self.model.version,
            "parameters": self.model.get_params(),
            "cut": scorer.cut and asdict(scorer.cut),
            "combine": scorer.combine,
            "shortest": self.shortest,
            "sites": self.sites,
            "provenance": self.provenance,
        }
        parts = {
            "confidence": self.confidence,
            "foreign": self.foreign,
            "background": scorer.background,
            "strands": scorer.strands,
        }
        groups = {"model": self.model.to_arrays()} | {
            name: vars(part) for name, part in parts.items() if part
        }
        arrays = {
            f"{group}/{key}": np.asarray(value) for group in groups for key, value in groups[group].items()
        }
        write_model(Path(path), header, arrays)


def load_model(path: str | Path, trusted: Sequence[str] = ()) -> Classifier:
    """Open a file from `seqgrid export`. `trusted` names the types that a `sklearn` model may build."""
    path = Path(path)
    header, arrays = read_model(path)
    groups: dict[str, Arrays] = {}
    for name, array in arrays.items():
        group, _, key = name.partition("/")
        groups.setdefault(group, {})[key] = array
    try:
        if header["kind"] not in KINDS or header["kind_version"] > family(header["kind"]).version:
            raise too_new(path, header)
        model = family(header["kind"])(**header["parameters"])
        if hasattr(model, "trusted"):
            model.trusted = [trusted] if isinstance(trusted, str) else list(trusted)
        model.load_arrays(groups["model"])
        if not model.classes_.shape == model.class_count_.shape == model.log_prior_.shape:
            raise ValueError("its lists of classes disagree")
        chains = (
            Chains.stored(**groups[name]) if name in groups else None for name in ("background", "strands")
        )
        scorer = Scorer(model, header["cut"] and Cut(**header["cut"]), header["combine"], *chains)
        foreign = None if scorer.window else ForeignTest(**groups["foreign"])  # type: ignore[arg-type]
        confidence = Confidence(**groups["confidence"])
        return Classifier(
            scorer, confidence, foreign, header["shortest"], header["sites"], header["provenance"]
        )
    except DataError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
