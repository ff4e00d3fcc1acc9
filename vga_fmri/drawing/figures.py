"""matplotlib figures, for print and for the pages."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

WIDTH = 11  # inches, for every figure, so that their type is of one size on the page
PRINT_WIDTH, PRINT_DPI = 7.2, 300  # a journal's two columns, where the type is about 7 pt
_LIVE_TEXT: Any = {"svg.fonttype": "none", "svg.hashsalt": "vga-fmri"}


def new_figure(height: float, automatic: bool = True) -> Figure:
    """An `automatic` layout takes as long as the drawing."""
    return Figure((WIDTH, height), dpi=110, layout="constrained" if automatic else None)


def image_bytes(figure: Figure, kind: str = "png", for_print: bool = False) -> bytes:
    content = io.BytesIO()
    dpi = PRINT_DPI * PRINT_WIDTH / WIDTH if for_print else figure.dpi
    png = {"compress_level": 1, "dpi": (PRINT_DPI if for_print else dpi,) * 2}
    how: Any = {"pil_kwargs": png} if kind == "png" else {"metadata": {"Date": None}}
    with rc_context(_LIVE_TEXT):
        figure.savefig(content, format=kind, dpi=dpi, **how)
    return content.getvalue()
