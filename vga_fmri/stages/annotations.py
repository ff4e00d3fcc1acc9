"""Label files in the formats of EEG: EDF+, BrainVision markers and MNE's own."""

import re
from pathlib import Path

from vga_fmri.errors import InputError
from vga_fmri.stages.sheet import Entry, Sheet
from vga_fmri.storage import require_content

_SUFFIXES = (".edf", ".bdf", ".vmrk", ".fif")
_MNE_TEXT = b"# MNE-Annotations"
_SCORERS_TYPES = re.compile(r"^(comment|(sleep)?[ _]?(stage|stages|scoring))/", re.IGNORECASE)


def holds_annotations(path: Path) -> bool:
    require_content(path)
    with path.open("rb") as stream:
        return path.suffix.lower() in _SUFFIXES or stream.read(len(_MNE_TEXT)) == _MNE_TEXT


def read_annotations(path: Path) -> Sheet:
    import mne  # slow to import

    try:
        with mne.use_log_level("error"):
            annotations = mne.read_annotations(path)
    except Exception as error:  # each of its readers fails in its own way
        raise InputError(
            f"{path}: MNE reads no annotations in it ({error}). Export them again; a .vmrk needs "
            "its .vhdr beside it, and a name's ending must be in lower case."
        ) from None
    rows = zip(annotations.onset, annotations.duration, annotations.description, strict=True)
    entries = [
        # BrainVision puts a marker's type before its text.
        Entry(
            number, _SCORERS_TYPES.sub("", text).strip(), {"onset": str(a), "duration": str(b)}, ()
        )
        for number, (a, b, text) in enumerate(rows, 1)
    ]
    return Sheet(path, "description", entries, holds_events=True, of_eeg=True)
