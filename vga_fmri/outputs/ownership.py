"""Telling this tool's files in OUT_DIR from the user's, where no record lists them."""

from collections.abc import Iterable
from pathlib import Path

from vga_fmri.errors import InputError
from vga_fmri.outputs.records import Outputs

_MARKS = {
    ".html": b"<footer>vga-fmri ",
    ".json": b'"FormatVersion"',
    ".tsv": b"bold\tstage\tfirst_volume\t",  # `check` writes that table without a sidecar
}


def require_ours(outputs: Outputs, names: Iterable[str]) -> None:
    """Raise if writing these files would replace one that this tool did not write."""
    present = [name for name in names if (outputs.out_dir / name).exists()]
    listed = outputs.listed_files() if present else set()
    for name in present:
        path = outputs.out_dir / name
        sidecar = path.with_name(f"{path.name.partition('.')[0]}.json")
        if name not in listed and not _bears_mark(path) and not _bears_mark(sidecar):
            raise InputError(
                f"{path}: this file is not vga-fmri's, and a result would replace it. Move it "
                "away, or choose another OUT_DIR."
            )


def _bears_mark(path: Path) -> bool:
    return path.suffix in _MARKS and path.is_file() and _MARKS[path.suffix] in path.read_bytes()
