"""Pages and charts from templates."""

import base64
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from vga_fmri import __version__

SIDE_COLOURS = {"peaks": "#d55e00", "pits": "#0072b2", None: "#009e73"}
VIEW_COLOURS = {"top": SIDE_COLOURS["peaks"], "bottom": SIDE_COLOURS["pits"]}
_PARTS = "report", "domains"  # of the package, that have templates


def render(template: str, **content: Any) -> str:
    """Fill a template. Every value is escaped."""
    return _environment().get_template(template).render(version=__version__, **content)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("vga_fmri", f"{part}/templates") for part in _PARTS]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_uri": _data_uri, "cell": _cell}
    return environment


def _data_uri(image: bytes | str) -> str:
    """For a PNG's bytes, or an SVG's text."""
    kind, content = ("png", image) if isinstance(image, bytes) else ("svg+xml", image.encode())
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _cell(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else "n/a" if value is None else value
