"""Templates filled in, with everything that a page needs inside it."""

import base64
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.resources import files
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import jinja2
from platformdirs import user_cache_path

from seqgrid import __version__
from seqgrid.results.text import describe
from seqgrid.store.files import publish
from seqgrid.store.keys import digest
from seqgrid.store.manifest import Setting
from seqgrid.views.formats import readable

if TYPE_CHECKING:
    from seqgrid.views.content import Content

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("seqgrid.views", "assets"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_templates.globals.update(
    readable=readable,
    quote=lambda name: quote(name, safe="", errors="surrogateescape"),
    setting=lambda row: describe(Setting(*(row[name] for name in Setting._fields))),
)


def fill(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def page(content: "Content", progress: str, live: bool) -> bytes:
    scripts = [_vega(), (files("seqgrid.views") / "assets" / "page.js").read_text("utf-8")]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    data = {name: value for name, value in vars(content).items() if name != "sections"} | {"live": live}
    text = fill("page", content=content, progress=progress, data=data, scripts=scripts, hashes=hashes)
    return text.encode(errors="replace")


@cache
def _vega() -> str:
    """The plotting library as one script."""
    name = f"vega-{version('vl-convert-python')}.js"
    return _kept(name, lambda: import_module("vl_convert").javascript_bundle())


@cache
def charts() -> dict[str, list[dict[str, Any]]]:
    """The figures of each kind of page, as figures.py defines them."""
    source = (files("seqgrid.views") / "figures.py").read_text("utf-8")
    name = f"figures-{digest(source, __version__, version('altair'))}.json"
    return json.loads(_kept(name, lambda: json.dumps(import_module("seqgrid.views.figures").by_page())))


def _kept(name: str, make: Callable[[], str]) -> str:
    """Making these would be half of a small run, so the user's cache keeps them."""
    path = user_cache_path("seqgrid") / name
    with suppress(OSError):
        return path.read_text("utf-8")
    text = make()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with publish(path) as stream:
            stream.write(text.encode())
    return text
