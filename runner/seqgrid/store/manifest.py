"""`run.json`: all that a reader needs to find and understand a run's results."""

import hashlib
import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from seqgrid.data.fragments import Cut

FORMAT = 1
MOST_RANKS = 100

# A cell is fitted at most twice: without the validation rows, and on the whole training side.
Stage = Literal["validation", "test"]


def _share_or_count(value: float) -> float:
    if value <= 0 or (isinstance(value, float) and not value <= 1):
        raise ValueError("must be a share above 0 and at most 1, such as 0.8, or a whole number of rows")
    return value


def _below_all(value: float) -> float:
    if isinstance(value, float) and value == 1:
        raise ValueError("must leave rows to train on; try 0.2")
    return value


def _measure(name: str) -> str:
    top = re.fullmatch(r"top([1-9]\d*)", name)
    if not (int(top[1]) <= MOST_RANKS if top else name in ("balanced_accuracy", "macro_f1", "log_loss")):
        raise ValueError(f"must be top1 to top{MOST_RANKS}, balanced_accuracy, macro_f1 or log_loss")
    return name


ShareOrCount = Annotated[int | float, AfterValidator(_share_or_count)]


class Evaluate(BaseModel):
    """The `[evaluate]` table of an experiment file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    select: Literal["validation", "test-max"] = "validation"
    validation: Annotated[ShareOrCount, AfterValidator(_below_all)] = 0.2
    top: Annotated[int, Field(ge=1, le=MOST_RANKS)] = 10
    measure: Annotated[str, AfterValidator(_measure)] = "top1"
    level: Literal["sequence", "fragment"] = "sequence"
    combine: Literal["sum", "mean", "vote"] = "sum"

    @property
    def search_stage(self) -> Stage:
        """The stage at which every cell is fitted."""
        return "validation" if self.select == "validation" else "test"


class Setting(NamedTuple):
    """One way to cut and split the data."""

    length: int | None
    overlap: float | None
    split: str
    train: int | float

    @property
    def cut(self) -> Cut | None:
        return Cut.overlapping(self.length, self.overlap or 0) if self.length else None


class Trial(BaseModel):
    """One repeat or fold of a setting."""

    setting: Setting
    repeat: int
    seed: int
    split_key: str
    stage_keys: dict[Stage, str]
    counts: dict[str, int]  # rows and sequences on each side
    leaks: dict[str, float]  # shares of the test side that have a copy in training
    untested: list[int]  # classes with no test sequence

    @property
    def has_test(self) -> bool:
        return self.counts["test_sequences"] > 0


class Cell(BaseModel):
    params: dict[str, Any]  # as the experiment file gives them
    key: str  # of the kind, its version and all its parameters, defaults too


class Grid(BaseModel):
    """One `[[model]]` table, with its lists multiplied out."""

    name: str
    kind: str
    axes: list[str]
    cells: list[Cell]

    def describe(self, cell: Cell) -> str:
        return " ".join(f"{axis}={as_typed(cell.params[axis])}" for axis in self.axes)


def as_typed(value: Any) -> str:
    """A parameter as an experiment file would give it."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


class Search(BaseModel):
    """One grid on one trial: the cells among which a choice is made."""

    grid: int
    trial: int
    cells: list[int]


class DataSummary(BaseModel):
    key: str
    sequences: int  # of `data.path`; those of a given test set follow them in the stored data
    bases: int
    classes: dict[str, int]  # sorted by name, as class numbers are
    lengths: list[tuple[int, int, int]]  # a histogram: from, below, sequences
    inputs: dict[str, str]  # file name to SHA-256
    groups: dict[
        str, dict[str, int]
    ]  # for each grouped split: how many, the largest, those with mixed labels
    notes: list[str]


class Manifest(BaseModel):
    format: int = FORMAT
    title: str
    experiment: dict[str, Any]
    versions: dict[str, str]
    evaluate: Evaluate
    data: DataSummary
    grids: list[Grid]
    trials: list[Trial]
    searches: list[Search]


def result_key(trial: Trial, stage: Stage, cell: Cell) -> str:
    return hashlib.sha256((trial.stage_keys[stage] + cell.key).encode()).hexdigest()[:32]
