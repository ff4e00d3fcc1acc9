"""matplotlib figures that suit the pages."""

import io

from matplotlib.figure import Figure

WIDTH = 11  # inches, for every figure, so that their type is of one size on the page


def new_figure(height: float) -> Figure:
    return Figure((WIDTH, height), dpi=110, layout="constrained")


def image_bytes(figure: Figure, kind: str = "png") -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind)
    return content.getvalue()
