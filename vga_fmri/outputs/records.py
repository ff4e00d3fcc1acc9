"""The state of one owner's files in OUT_DIR.

A set is finished when its record exists and no mark says otherwise. The record is written last.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from vga_fmri.outputs.migration import migrate
from vga_fmri.storage import write_text
from vga_fmri.tables import read_json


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
        """Lists the files that a publishing, which may have crashed, has touched."""
        return self._state(".files")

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
        return migrate(read_json(self.record_path), self.record_path)

    def _whole_record(self) -> dict[str, Any]:
        """The record, if every map that it lists is there in full; else nothing."""
        record = self.record() if self.record_path.exists() else {}
        for name, size in record.get("files", {}).items():
            path = self.out_dir / name
            is_map = name.endswith(".nii.gz") or ("/func/" in name and name.endswith(".tsv"))
            if not path.is_file() or (is_map and path.stat().st_size != size):
                return {}
        return record

    def _state(self, extension: str) -> Path:
        return self.out_dir / "logs" / "state" / f"{self.owner}{extension}"
