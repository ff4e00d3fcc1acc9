"""Moving an owner's staged files into OUT_DIR as a whole."""

import shutil
from pathlib import Path

from vga_fmri.outputs.migration import FORMAT_VERSION
from vga_fmri.outputs.ownership import require_ours
from vga_fmri.outputs.records import Outputs, is_map, record_checksum, stamp
from vga_fmri.outputs.staging import STAGED, Staged
from vga_fmri.storage import remove, replacing, write_json


def publish(outputs: Outputs, staged: Staged, fingerprint: str) -> None:
    """Replace the owner's earlier files with the staged ones, and delete no others."""
    sources = {
        path.relative_to(folder).with_suffix("").as_posix(): path
        for folder in staged.folders
        for path in sorted(folder.rglob(f"*{STAGED}"))
    }
    require_ours(outputs, sources)
    earlier = outputs.listed_files()
    write_json(outputs.journal_path, sorted(earlier | set(sources)))
    outputs.record_path.unlink(missing_ok=True)
    for name in earlier:
        if ".." not in Path(name).parts and not Path(name).is_absolute():
            remove(outputs.out_dir / name)
    for name, source in sources.items():
        with replacing(outputs.out_dir / name) as partial:
            shutil.copyfile(source, partial)
    record = {
        "FormatVersion": FORMAT_VERSION,
        "fingerprint": fingerprint,
        **staged.record,
        "files": {name: source.stat().st_size for name, source in sources.items()},
        "stamps": {name: stamp(outputs.out_dir / name) for name in filter(is_map, sources)},
    }
    write_json(outputs.record_path, record | {"checksum": record_checksum(record)})
    write_json(outputs.journal_path, sorted(sources))
    outputs.mark_finished()
