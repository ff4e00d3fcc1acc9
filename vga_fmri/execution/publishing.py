"""Moving an owner's staged files into OUT_DIR as a whole."""

import json
import shutil
from pathlib import Path

from vga_fmri import __version__
from vga_fmri.errors import InputError
from vga_fmri.outputs.migration import FORMAT_VERSION
from vga_fmri.outputs.names import GROUP
from vga_fmri.outputs.records import Outputs
from vga_fmri.outputs.staging import NAME, STAGED, Staged
from vga_fmri.storage import remove, replacing, write_json
from vga_fmri.tables import read_json


def describe_dataset(out_dir: Path) -> None:
    """Mark the folder as this tool's. Another dataset's folder is refused."""
    path = out_dir / "dataset_description.json"
    if path.exists():
        if NAME not in str(read_json(path).get("GeneratedBy")):
            raise InputError(f"{path}: OUT_DIR holds another dataset. Choose a folder of its own.")
        return
    if (out_dir / "index.html").exists() and not (out_dir / GROUP).exists():
        raise InputError(f"{out_dir / 'index.html'}: the report would replace it. Move it away.")
    description = {
        "Name": "Visibility-graph asymmetry maps",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": NAME, "Version": __version__}],
        "HowToAcknowledge": "Cite Hasson et al. (2018), Scientific Reports, for the method.",
    }
    write_json(path, description)


def publish(outputs: Outputs, staged: Staged, fingerprint: str) -> None:
    """Replace the owner's earlier files with the staged ones, and delete no others."""
    sources = {
        path.relative_to(folder).with_suffix("").as_posix(): path
        for folder in staged.folders
        for path in sorted(folder.rglob(f"*{STAGED}"))
    }
    # The journal outlives a crash, so that files of an abandoned attempt are cleared too.
    journal = outputs.journal_path
    earlier = set(json.loads(journal.read_text()) if journal.exists() else ())
    earlier |= set(outputs.record()["files"] if outputs.record_path.exists() else ())
    write_json(journal, sorted(earlier | set(sources)))
    outputs.record_path.unlink(missing_ok=True)
    for name in earlier:
        if ".." not in Path(name).parts and not Path(name).is_absolute():
            remove(outputs.out_dir / name)
    for name, source in sources.items():
        with replacing(outputs.out_dir / name) as partial:
            shutil.copyfile(source, partial)
    files = {name: source.stat().st_size for name, source in sources.items()}
    stamp = {"FormatVersion": FORMAT_VERSION, "fingerprint": fingerprint}
    write_json(outputs.record_path, {**stamp, **staged.record, "files": files})
    journal.unlink()
    outputs.mark_finished()
