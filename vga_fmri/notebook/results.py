"""Running the command from Python, and reading what it stored."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import pandas as pd

from vga_fmri.errors import InputError
from vga_fmri.inputs.files import entities_in
from vga_fmri.outputs.records import Outputs, is_map
from vga_fmri.settings import Analysis, spell_options

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Results:
    """One group analysis in an OUT_DIR, and its participants' maps."""

    out_dir: Path
    folder: str

    @property
    def findings(self) -> list[str]:
        """What survives the study-wide correction, in words."""
        return list(self._record(self.folder).get("findings", ()))

    def table(self, name: str = "results") -> pd.DataFrame:
        """One of the group's tables, such as "results", "summary", "controls" or "regions"."""
        self._record(self.folder)
        return _read_table(self.out_dir / self.folder / f"{name}.tsv")

    def map(self, suffix: str = "statmap", subject: str | None = None, **entities: str) -> Any:
        """The group's map with these entities in its name, or a participant's.

        It is a nibabel image or, for regions, a table. If several fit, the one with the fewest
        other entities is taken.
        """
        owner = f"sub-{subject.removeprefix('sub-')}" if subject else self.folder
        named = {n: entities_in(Path(n).name) for n in self._record(owner)["files"] if is_map(n)}
        fitting = [
            name
            for name, in_name in named.items()
            if name.partition(".")[0].endswith(f"_{suffix}") and entities.items() <= in_name.items()
        ]
        fewest = min((len(named[name]) for name in fitting), default=0)
        fitting = [name for name in fitting if len(named[name]) == fewest]
        if len(fitting) != 1:
            raise LookupError(
                f"{self.out_dir / owner}: {len(fitting)} maps fit {suffix} with {entities}, and "
                f"one must. Their names are like {Path(next(iter(fitting or named), '')).name}."
            )
        path = self.out_dir / fitting[0]
        return _read_table(path).set_index("region") if path.suffix == ".tsv" else nib.load(path)

    def _record(self, owner: str) -> dict[str, Any]:
        outputs = Outputs(self.out_dir, owner)
        if why := outputs.why_unfinished():
            raise InputError(f"{self.out_dir / owner}: not finished ({why}). Run vga-fmri for it.")
        return outputs.record()


def load(out_dir: Location, name: str | None = None) -> Results:
    """The results in `out_dir`; with a `name`, those of the analysis that `--name` made."""
    path = Path(out_dir).expanduser().resolve()
    if not Outputs.participants(path):
        raise InputError(f"{path}: no results of vga-fmri are there. Check the path.")
    return Results(path, Analysis(name=name).folder)


def run(bids_dir: Location, out_dir: Location, level: str = "all", **options: Any) -> Results:
    """Run `vga-fmri`, with options such as ``model="group + age"`` or ``contrast=["W:N2"]``."""
    arguments = [str(bids_dir), str(out_dir), level, *spell_options(options)]
    # In a process of its own, since the command sets thread limits and starts workers.
    command = [sys.executable, "-m", "vga_fmri", *arguments]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise InputError(done.stderr.strip())
    sys.stderr.write(done.stderr)
    return Results(Path(out_dir).expanduser().resolve(), Analysis(name=options.get("name")).folder)


def _read_table(path: Path) -> pd.DataFrame:
    names = dict.fromkeys(("contrast", "term", "stage", "session", "region"), "str")
    return pd.read_csv(path, sep="\t", dtype=names, na_values="n/a", keep_default_na=False)
