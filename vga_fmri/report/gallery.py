"""Figures as files for print."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from vga_fmri.drawing.figures import image_bytes
from vga_fmri.outputs.staging import Writer


@dataclass(frozen=True)
class Gallery:
    """Stages figures under names that begin with `stem`."""

    writer: Writer
    stem: str

    def add(self, figure: Figure, name: str) -> str:
        """Returns the SVG's text."""
        drawing = image_bytes(figure, "svg", for_print=True)
        self.writer.path(f"{self.stem}{name}.svg").write_bytes(drawing)
        self.writer.path(f"{self.stem}{name}.png").write_bytes(
            image_bytes(figure, "png", for_print=True)
        )
        return drawing.decode()
