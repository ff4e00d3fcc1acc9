"""Naming outputs, and publishing a set of them as a whole.

A set is finished when its record exists and no mark says otherwise. The record is written last.
"""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from platform import python_version
from typing import Any

from filelock import BaseFileLock, FileLock

from vga_fmri import __version__
from vga_fmri.arrays import Array
from vga_fmri.bids.files import read_json
from vga_fmri.bids.images import Grid, write_image
from vga_fmri.errors import InputError
from vga_fmri.storage import json_text, remove, replacing, write_json, write_text

FORMAT_VERSION = 1
GROUP = "group"
_NAME = "vga-fmri"
_STAGED = ".staged"
_LIBRARIES = (
    "nibabel",
    "niimath",
    "nilearn",
    "nipype",
    "numba",
    "numpy",
    "picsl-greedy",
    "scipy",
    "simpleitk",
)


@cache
def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {_NAME: __version__, "python": python_version(), **libraries}


def provenance(
    sources: Iterable[str], settings: Mapping[str, Any], seed: int, **programs: str
) -> dict[str, Any]:
    """What every sidecar says about where its file came from."""
    return {
        "FormatVersion": FORMAT_VERSION,
        "Sources": list(sources),
        "Settings": dict(settings),
        "RandomSeed": seed,
        "Versions": versions() | programs,
    }


def describe_dataset(out_dir: Path) -> None:
    """Mark the folder as this tool's. Another dataset's folder is refused."""
    path = out_dir / "dataset_description.json"
    if path.exists():
        if _NAME not in str(read_json(path).get("GeneratedBy")):
            raise InputError(f"{path}: OUT_DIR holds another dataset. Choose a folder of its own.")
        return
    if (out_dir / "index.html").exists() and not (out_dir / GROUP).exists():
        raise InputError(f"{out_dir / 'index.html'}: the report would replace it. Move it away.")
    description = {
        "Name": "Visibility-graph asymmetry maps",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": _NAME, "Version": __version__}],
        "HowToAcknowledge": "Cite Hasson et al. (2018), Scientific Reports, for the method.",
    }
    write_json(path, description)


@dataclass(frozen=True)
class Writer:
    """Stages files and their sidecars below `folder`, under names that no one takes for results."""

    folder: Path
    provenance: Mapping[str, Any]

    def path(self, name: str) -> Path:
        path = self.folder / f"{name}{_STAGED}"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def image(
        self, name: str, values: Array, grid: Grid, description: str, **details: object
    ) -> None:
        write_image(self.path(f"{name}.nii.gz"), values, grid)
        self._sidecar(name, {"Description": description, **details})

    def table(self, name: str, text: str, description: str) -> None:
        self.path(f"{name}.tsv").write_text(text, encoding="utf-8")
        self._sidecar(name, {"Description": description})

    def _sidecar(self, name: str, own: dict[str, object]) -> None:
        self.path(f"{name}.json").write_text(json_text({**own, **self.provenance}))


@dataclass(frozen=True)
class Staged:
    """Files that `Writer`s left in these folders, and the record to publish with them."""

    folders: tuple[Path, ...]
    record: Mapping[str, Any]


@dataclass(frozen=True)
class Outputs:
    """The files of one owner in OUT_DIR: a participant, such as `sub-01`, or the group."""

    out_dir: Path
    owner: str

    @property
    def record_path(self) -> Path:
        return self.out_dir / self.owner / f"{self.owner}_record.json"

    @property
    def log_path(self) -> Path:
        return self.out_dir / "logs" / f"{self.owner}.log"

    @classmethod
    def participants(cls, out_dir: Path) -> list["Outputs"]:
        """Everyone who has been started in this folder."""
        names = {path.parent.name for path in out_dir.glob("sub-*/sub-*_record.json")}
        names |= {path.stem for path in out_dir.glob("logs/state/sub-*.unfinished")}
        return [cls(out_dir, name) for name in sorted(names)]

    def lock(self) -> BaseFileLock:
        """Held by whoever works on these files. The system frees a killed job's lock."""
        return FileLock(self._state(".lock"))

    def mark_unfinished(self, reason: str) -> None:
        """Keep whatever is there, but out of the group level."""
        write_text(self._state(".unfinished"), reason)

    def mark_finished(self) -> None:
        self._state(".unfinished").unlink(missing_ok=True)

    def why_unfinished(self) -> str | None:
        mark = self._state(".unfinished")
        if mark.exists():
            return mark.read_text(encoding="utf-8") or "interrupted"
        return None if self._whole_record() else "no outputs, or some are missing"

    def is_current(self, fingerprint: str) -> bool:
        return self._whole_record().get("fingerprint") == fingerprint

    def is_due(self, fingerprint: str) -> bool:
        return self._state(".unfinished").exists() or not self.is_current(fingerprint)

    def claim(self, fingerprint: str) -> bool:
        """Whether work is due. If so, older outputs stay out of the group level from now on."""
        due = self.is_due(fingerprint)
        if due:
            self.mark_unfinished("waiting, or interrupted")
        return due

    def record(self) -> dict[str, Any]:
        record = read_json(self.record_path)
        if record.get("FormatVersion") != FORMAT_VERSION:
            raise InputError(
                f"{self.record_path}: format version {record.get('FormatVersion')}, and this "
                f"release reads {FORMAT_VERSION}. Upgrade vga-fmri."
            )
        return record

    def publish(self, staged: Staged, fingerprint: str) -> None:
        """Replace this owner's earlier files with the staged ones, and delete no others."""
        sources = {
            path.relative_to(folder).with_suffix("").as_posix(): path
            for folder in staged.folders
            for path in sorted(folder.rglob(f"*{_STAGED}"))
        }
        # The journal outlives a crash, so that files of an abandoned attempt are cleared too.
        journal = self._state(".files")
        earlier = set(json.loads(journal.read_text()) if journal.exists() else ())
        earlier |= set(self.record()["files"] if self.record_path.exists() else ())
        write_json(journal, sorted(earlier | set(sources)))
        self.record_path.unlink(missing_ok=True)
        for name in earlier:
            if ".." not in Path(name).parts and not Path(name).is_absolute():
                remove(self.out_dir / name)
        for name, source in sources.items():
            with replacing(self.out_dir / name) as partial:
                shutil.copyfile(source, partial)
        files = {name: source.stat().st_size for name, source in sources.items()}
        stamp = {"FormatVersion": FORMAT_VERSION, "fingerprint": fingerprint}
        write_json(self.record_path, {**stamp, **staged.record, "files": files})
        journal.unlink()
        self.mark_finished()

    def _whole_record(self) -> dict[str, Any]:
        """The record, if every map that it lists is there in full; else nothing."""
        record = self.record() if self.record_path.exists() else {}
        for name, size in record.get("files", {}).items():
            path = self.out_dir / name
            if not path.is_file() or (name.endswith(".nii.gz") and path.stat().st_size != size):
                return {}
        return record

    def _state(self, extension: str) -> Path:
        return self.out_dir / "logs" / "state" / f"{self.owner}{extension}"
