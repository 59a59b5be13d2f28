"""Reading a TOML file into a checked model, with errors that name the key and the way out."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from seqgrid.errors import UsageError, suggest

Table = TypeVar("Table", bound=BaseModel)

_FAULTS = {
    r"[\u201c\u201d\u2018\u2019]": 'It has curly quotes; use plain ones (").',
    r"[^\S \t]": "It has a no-break space, as text from a web page does; type a plain one.",
    r"^```": "Remove the code fence.",
    r"\\": "Write paths with / or inside 'single quotes'.",
    r"=\s*(True|False)\b": "Write true and false in lower case.",
    r"=\s*(\d+,\d|\.\d|[\d.]+\s*%)": "Write a number as 0.8, and several as [0.6, 0.8].",
    r"=\s*\[?\s*(?!true|false)[A-Za-z]": "Put text in quotes.",
}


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
        raise UsageError(f"{path} is not valid TOML: {error}.{_advice(text, str(error))}") from error


def _advice(text: str, error: str) -> str:
    """The line that the parser stopped at, and its likely fault."""
    if not (place := re.search(r"at line (\d+)", error)):
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip(" \t")
    hint = next((hint for fault, hint in _FAULTS.items() if re.search(fault, line)), "")
    return f" The line is {line[:80]!r}. {hint}".rstrip()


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
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    reason = re.sub(r"^(Input|String|List|Value) should", "should", reason)
    if problem["type"] == "missing":
        return f"{key!r} is missing."
    if problem["type"] == "literal_error" and isinstance(value, str):
        valid = problem["ctx"]["expected"].split("'")[1::2]
        return f"{key} = {value!r} is not possible. {suggest(value, valid)}"
    if isinstance(value, dict):
        return f"{f'[{key}] ' if key else ''}{reason}."
    if problem["type"] in ("int_type", "float_type") and re.fullmatch(r"'[\d.]+'", repr(value)):
        reason += ", without quotes"
    return f"{key} = {value!r} {reason}."
