"""Pages and the figures in them."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from vga_fmri import __version__

WIDTH = 11  # inches, for every figure, so that their type is of one size on the page
VIEW_COLOURS = {"top": "#d55e00", "bottom": "#0072b2"}
GRAPH_NAMES = {"vg": "VG", "hvg": "HVG", None: "AVA"}


def new_figure(height: float) -> Figure:
    return Figure((WIDTH, height), dpi=110, layout="constrained")


def image_bytes(figure: Figure, kind: str = "png") -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind)
    return content.getvalue()


def render(template: str, **content: Any) -> str:
    """Fill a template. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("vga_fmri.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"png": _data_uri, "cell": _cell}
    return environment.get_template(template).render(
        version=__version__, graph_names=GRAPH_NAMES, **content
    )


def _data_uri(figure: Figure | bytes) -> str:
    content = figure if isinstance(figure, bytes) else image_bytes(figure)
    return "data:image/png;base64," + base64.b64encode(content).decode()


def _cell(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else value
