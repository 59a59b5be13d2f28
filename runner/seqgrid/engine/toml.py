"""Reading a TOML file into a checked model, with errors that name the key and the way out."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from seqgrid.errors import UsageError, suggest

Table = TypeVar("Table", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{path} is not UTF-8 text. If it is the TOML file you meant, save it as UTF-8."
        ) from error
    except tomllib.TOMLDecodeError as error:
        hint = ""
        if "\\" in text:
            hint = " Write paths with / or inside 'single quotes'."
        if any(quote in text for quote in "\u201c\u201d\u2018\u2019"):
            hint = ' It has curly quotes; use plain ones (").'
        raise UsageError(f"{path} is not valid TOML: {error}.{hint}") from error


def check(table: type[Table], content: Any, where: str) -> Table:
    try:
        return table.model_validate(content)
    except ValidationError as error:
        raise UsageError(f"{where}: {explain(error, table)}") from error


def explain(error: ValidationError, table: type[BaseModel] | None = None, key: str = "") -> str:
    """The first problem in words. A misspelt key goes first, since it also makes the right one missing."""
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys = [key] if key else []
    for part in problem["loc"]:
        # Locations also hold list indices and the names of a union's members.
        if table is None or not isinstance(part, str):
            continue
        keys.append(part)
        if part not in table.model_fields:
            return f"there is no key {'.'.join(keys)!r}. {suggest(part, table.model_fields)}"
        table = _table_within(table.model_fields[part].annotation)
    return _describe(problem, ".".join(keys))


def _table_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_table_within, get_args(annotation))), None)


def _describe(problem: ErrorDetails, key: str) -> str:
    value = problem["input"]
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
    if problem["type"] == "missing":
        return f"{key!r} is missing."
    if problem["type"] == "literal_error" and isinstance(value, str):
        valid = problem["ctx"]["expected"].split("'")[1::2]
        return f"{key} = {value!r} is not possible. {suggest(value, valid)}"
    if isinstance(value, dict):
        return f"{f'[{key}] ' if key else ''}{reason}."
    return f"{key} = {value!r} {reason}."
