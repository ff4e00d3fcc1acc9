"""The state of one owner's files in OUT_DIR.

A set is finished when its record exists and no mark says otherwise. The record is written last.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from vga_fmri.outputs.migration import FORMAT_VERSION, migrate
from vga_fmri.storage import write_text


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

    @property
    def journal_path(self) -> Path:
        """Lists the files that publishing has touched. It outlives a crash or a damaged record."""
        return self._state(".files")

    @classmethod
    def participants(cls, out_dir: Path) -> list[Outputs]:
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
        return None if self._whole_record() else "no outputs, or some are missing or damaged"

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
        """Empty if there is none, or if it is damaged."""
        try:
            record = json.loads(self.record_path.read_bytes())
            stated = (
                record.pop("checksum") if 1 < record["FormatVersion"] <= FORMAT_VERSION else None
            )
            if stated not in (None, record_checksum(record)):
                return {}
            return migrate(record, self.record_path)
        except FileNotFoundError, ValueError, LookupError, TypeError:
            return {}

    def listed_files(self) -> set[str]:
        """Whatever was published for this owner and may still be there."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            return {*json.loads(self.journal_path.read_bytes()), *self.record().get("files", ())}
        return set(self.record().get("files", ()))

    def _whole_record(self) -> dict[str, Any]:
        """The record, if every file that it lists is there and every map intact; else nothing."""
        record = self.record()
        stamps = record.get("stamps", {})
        for name, size in record.get("files", {}).items():
            path = self.out_dir / name
            if not path.is_file() or (is_map(name) and path.stat().st_size != size):
                return {}
            # Any write moves the change time, so only maps with a new one need be read.
            changed, checksum = stamps.get(name, (path.stat().st_ctime_ns, None))
            if changed != path.stat().st_ctime_ns and checksum != stamp(path)[1]:
                return {}
        return record

    def _state(self, extension: str) -> Path:
        return self.out_dir / "logs" / "state" / f"{self.owner}{extension}"


def is_map(name: str) -> bool:
    """Other files may be annotated by the user, and are not redone for that."""
    is_region_table = name.endswith(("statmap.tsv", "mask.tsv")) or "/func/" in name
    return name.endswith(".nii.gz") or (name.endswith(".tsv") and is_region_table)


def stamp(path: Path) -> tuple[int, int]:
    """The file's change time and its checksum."""
    return path.stat().st_ctime_ns, zlib.crc32(path.read_bytes())


def record_checksum(record: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(record, default=str).encode())
