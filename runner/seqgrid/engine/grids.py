"""`[[model]]` and `[[exclude]]` tables, checked and multiplied out into cells."""

import math
from collections.abc import Mapping
from functools import cache
from inspect import Parameter, signature
from itertools import product
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from seqgrid.engine.spec import Experiment, listed
from seqgrid.engine.toml import explain
from seqgrid.errors import UsageError, suggest
from seqgrid.models import KINDS, family
from seqgrid.models.protocol import Model
from seqgrid.store.keys import digest
from seqgrid.store.manifest import Cell, Grid, Setting

MOST_CELLS = 200_000


def build_grids(experiment: Experiment) -> list[Grid]:
    """One grid for each `[[model]]`, and the prior's."""
    tables = list(experiment.model)
    if not any(table.get("kind") == "prior" for table in tables):
        tables.append({"kind": "prior"})
    axes = [_axes(table) for table in tables]
    cells = sum(math.prod(map(len, values.values())) for values in axes)
    cells *= len(experiment.settings()) * experiment.trials_per_setting
    if cells > MOST_CELLS:
        raise UsageError(f"The grid has {cells:,} cells, and the limit is {MOST_CELLS:,}. Shorten its lists.")
    grids = [_grid(table, values) for table, values in zip(tables, axes, strict=True)]
    names = [grid.name for grid in grids]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f'Two models are called {twice[0]!r}. Give each its own name = "...".')
    _check_exclusions(experiment, grids)
    return grids


def build_model(kind: str, params: Mapping[str, Any], seed: int) -> Model:
    """The unfitted estimator of a cell."""
    seeded = {"random_state": seed} if "random_state" in _parameters(kind)[0] else {}
    return family(kind)(**{**seeded, **params})


def kept_cells(experiment: Experiment, grid: Grid, setting: Setting) -> list[int]:
    """The places of the cells that no `[[exclude]]` matches in every key."""
    facts = _facts(grid, setting)
    return [
        place
        for place, cell in enumerate(grid.cells)
        if not any(_matches(rule, cell.params | facts) for rule in experiment.exclude)
    ]


def _facts(grid: Grid, setting: Setting) -> dict[str, Any]:
    length, overlap, by, train = setting
    return {"model": grid.name, "length": length, "overlap": overlap, "by": by, "train": train}


def _matches(rule: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
    return all(key in facts and facts[key] in listed(values) for key, values in rule.items())


def _check_exclusions(experiment: Experiment, grids: list[Grid]) -> None:
    """A rule that can match nothing is a slip, and would quietly run what the user left out."""
    if not experiment.exclude:
        return
    known: dict[str, dict[str, Any]] = {}
    for grid in grids:
        for facts in [
            *(_facts(grid, one) for one in experiment.settings()),
            *(cell.params for cell in grid.cells),
        ]:
            for key, value in facts.items():
                known.setdefault(key, {})[str(value)] = value
    for rule in experiment.exclude:
        for key, values in rule.items():
            if key not in known:
                raise UsageError(f"[[exclude]]: there is no key {key!r}. {suggest(key, known)}")
            if not any(value in known[key].values() for value in listed(values)):
                raise UsageError(
                    f"[[exclude]]: the grid has no {key} = {values!r}. {suggest(str(values), known[key])}"
                )


@cache
def _parameters(kind: str) -> tuple[dict[str, TypeAdapter[Any]], bool]:
    """A checker for each parameter of a kind, and whether it takes any others."""
    constructor = family(kind).__init__
    if constructor is object.__init__:
        return {}, False
    hints = get_type_hints(constructor, include_extras=True)
    _, *parameters = signature(constructor).parameters.values()
    named = [parameter.name for parameter in parameters if parameter.kind is not Parameter.VAR_KEYWORD]
    return {name: TypeAdapter(hints[name]) for name in named}, len(named) < len(parameters)


def _axes(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    kind = table.get("kind")
    if not isinstance(kind, str):
        near = [key for key in table if key.lower() in ("kind", "type", "model") and key != "kind"]
        wrong = f" in place of {near[0]!r}" if near else ""
        raise UsageError(f'Each [[model]] needs one kind = "..."{wrong}. {suggest("", KINDS)}')
    given = {key: listed(values) for key, values in table.items() if key not in ("kind", "name")}
    axes = given or family(kind).default_grid
    return {key: _checked(kind, key, list(values)) for key, values in axes.items()}


def _checked(kind: str, key: str, values: list[Any]) -> list[Any]:
    checkers, takes_others = _parameters(kind)
    if key not in checkers and not takes_others:
        raise UsageError(f"Model {kind}: there is no key {key!r}. {suggest(key, [*checkers, 'name'])}")
    if not values:
        raise UsageError(f"Model {kind}: {key} is an empty list.")
    checker = checkers.get(key) or TypeAdapter(Any)
    distinct = {}
    for value in values:
        if isinstance(value, float) and not math.isfinite(value):
            raise UsageError(f"Model {kind}: {key} = {value} should be a finite number.")
        try:
            plain = checker.dump_python(checker.validate_python(value), mode="json")
        except ValidationError as error:
            raise UsageError(f"Model {kind}: {explain(error, key=key)}") from error
        distinct[repr(plain)] = plain
    return list(distinct.values())


def _grid(table: Mapping[str, Any], axes: Mapping[str, list[Any]]) -> Grid:
    kind, name = table["kind"], table.get("name", table["kind"])
    if not isinstance(name, str) or not name.strip():
        raise UsageError(f"Model {kind}: name = {name!r} should be some text.")
    # The seed reaches a result's key through its trial.
    defaults = family(kind)().get_params(deep=False) | {"random_state": None}
    cells = []
    for values in product(*axes.values()):
        params = dict(zip(axes, values, strict=True))
        cells.append(Cell(params=params, key=digest(kind, family(kind).version, defaults | params)))
    return Grid(
        name=name, kind=kind, axes=[key for key, values in axes.items() if len(values) > 1], cells=cells
    )
