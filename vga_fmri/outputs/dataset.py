"""The files that make OUT_DIR a BIDS dataset."""

import os
from collections.abc import Mapping
from pathlib import Path

from vga_fmri import __version__
from vga_fmri.errors import InputError
from vga_fmri.outputs.staging import NAME
from vga_fmri.storage import json_text, write_json, write_text
from vga_fmri.tables import read_json, read_text

_DESCRIPTION = {
    "Name": "Visibility-graph asymmetry maps",
    "BIDSVersion": "1.10.0",
    "DatasetType": "derivative",
    "GeneratedBy": [{"Name": NAME, "Version": __version__}],
    "HowToAcknowledge": "Cite Hasson et al. (2018), Scientific Reports, for the method.",
}
# BIDS has no names for these kinds of file yet, so its validator is told to pass over them.
_UNSPECIFIED = (
    *("*.html", "layout_config.json", "logs", "group", "group-*"),
    *("*_record.json", "*_segments.*", "*_stage-*", "*_contrast-*", "*_boldref.*"),
    "*_timecourse.*",
)
_ENTITIES = "stage", "graph", "view", "contrast", "term", "measure", "stat"
_PYBIDS = {
    "name": NAME,
    "entities": [{"name": key, "pattern": rf"[_/\\]{key}-([a-zA-Z0-9]+)"} for key in _ENTITIES],
}
_README = f"Maps of peak/pit asymmetry, made by {NAME}. Open index.html for the results.\n"


def describe_dataset(out_dir: Path, datasets: Mapping[str, Path]) -> None:
    """Mark the folder as this tool's, and link its inputs. Another dataset's folder is refused."""
    path = out_dir / "dataset_description.json"
    earlier = read_json(path) if path.exists() else {}
    if path.exists() and NAME not in str(earlier.get("GeneratedBy")):
        raise InputError(f"{path}: OUT_DIR holds another dataset. Choose a folder of its own.")
    links = {
        name: Path(os.path.relpath(root, out_dir)).as_posix() for name, root in datasets.items()
    }
    links |= earlier.get("DatasetLinks", {})  # a link that the user has changed stays
    description = _DESCRIPTION | earlier | {"DatasetLinks": links}
    if description != earlier:
        write_json(path, description)
    for name, text in {"layout_config.json": json_text(_PYBIDS), "README": _README}.items():
        if not (out_dir / name).exists():
            write_text(out_dir / name, text)
    _extend_ignored(out_dir / ".bidsignore")


def _extend_ignored(path: Path) -> None:
    """The user's own lines stay."""
    lines = read_text(path).splitlines() if path.exists() and path.stat().st_size else []
    if lacking := [pattern for pattern in _UNSPECIFIED if pattern not in lines]:
        write_text(path, "".join(f"{line}\n" for line in (*lines, *lacking)))
