"""The experiment file."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from seqgrid.data.source import Source
from seqgrid.engine.toml import check, read_toml
from seqgrid.store.manifest import Evaluate, Setting, ShareOrCount

Value = TypeVar("Value")
SpecLike = str | Path | Mapping[str, Any]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Axis = Annotated[
    list[Value],
    BeforeValidator(listed),
    Field(min_length=1),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
]
Tables = Annotated[list[dict[str, Any]], BeforeValidator(listed)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Fragments(_Table):
    length: Axis[Annotated[int, Field(ge=1)]]
    overlap: Axis[Annotated[float, Field(ge=0, lt=1)]] = [0.0]


class Split(_Table):
    by: Axis[Literal["similarity", "group", "sequence", "fragment"]] = ["similarity"]
    # `train = 1` can only mean everything.
    train: Axis[Annotated[ShareOrCount, AfterValidator(lambda value: 1.0 if value == 1 else value)]] = [0.8]
    repeats: Annotated[int, Field(ge=1)] = 1
    folds: Annotated[int, Field(ge=2)] | None = None
    identity: Annotated[float, Field(ge=0.8, le=1)] = 0.97
    group: str | None = None


class Experiment(_Table):
    seed: int = 0
    data: Source
    fragments: Fragments | None = None
    split: Split = Split()
    evaluate: Evaluate = Evaluate()
    model: Annotated[Tables, Field(min_length=1)]
    exclude: Tables = []

    @model_validator(mode="after")
    def _agree(self) -> Self:
        split, given = self.split, self.split.model_fields_set
        if "fragment" in split.by and not self.fragments:
            raise ValueError('split.by = "fragment" needs a [fragments] table')
        if "group" in split.by and not self.source.group:
            raise ValueError(
                'split.by = "group" needs the column or header key to group by, as group = "genome"'
            )
        if self.source.group and "group" not in split.by:
            raise ValueError(
                f'group = {self.source.group!r} has no effect without by = "group" under [split]'
            )
        if {"train", "folds"} <= given:
            raise ValueError("give split.train or split.folds, not both")
        if self.data.test and ({"train", "folds"} & given or len(split.by) > 1):
            raise ValueError(
                "data.test takes the place of split.train and split.folds, and allows one split.by"
            )
        return self

    @property
    def source(self) -> Source:
        """`[data]`, with a `group` that was given under `[split]`."""
        return self.data.model_copy(update={"group": self.split.group or self.data.group})

    @property
    def trials_per_setting(self) -> int:
        return self.split.repeats * (self.split.folds or 1)

    def settings(self) -> list[Setting]:
        """Every combination, before any is excluded."""
        cuts = product(self.fragments.length, self.fragments.overlap) if self.fragments else [(None, None)]
        trains = [round(1 - 1 / self.split.folds, 4)] if self.split.folds else self.split.train
        splits = [("given", 1.0)] if self.data.test else list(product(self.split.by, trains))
        return [Setting(*cut, *split) for cut in cuts for split in splits]


def load_experiment(spec: SpecLike) -> tuple[Experiment, Path, str]:
    """The checked experiment, the folder that its paths start from, and its title."""
    if isinstance(spec, Mapping):
        return check(Experiment, dict(spec), "The experiment"), Path.cwd(), "experiment"
    path = Path(spec)
    return check(Experiment, read_toml(path), str(path)), path.parent, path.stem
