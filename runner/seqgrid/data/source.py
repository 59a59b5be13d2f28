"""Where labelled sequences come from: the `[data]` table of an experiment file."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Text = Annotated[str, Field(min_length=1)]
Name = Annotated[Text, BeforeValidator(_number_as_text)]
Paths = Text | Annotated[list[Text], Field(min_length=1)]


class Source(BaseModel):
    """Files, and how to label their records.

    >>> Source(path="builtin:markers17", label="species").label
    'species'
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: Paths  # file, folder, glob, a list of them, "-" or "builtin:NAME"
    label: Name | None = None  # header key, column, lineage rank, field number, "file" or "folder"
    labels: Text | None = None  # a table of ids and their labels
    test: Paths | None = None  # a given test set, labelled the same way
    group: Name | None = None  # named as `label` is
    pattern: Text | None = None  # finds the label in a header; named groups become fields
    separator: Text | None = None  # between the numbered fields of a header
    sequence: Name | None = None  # the column of a table that holds the sequences
    id: Name | None = None  # the column of a table that holds the ids

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern
