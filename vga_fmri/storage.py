"""Files: are they there, have they changed, and writing them whole or not at all."""

import glob
import hashlib
import json
import os
import shlex
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path

from vga_fmri import __version__
from vga_fmri.errors import InputError

PARTIAL = ".vga-partial"


def require_content(*paths: Path) -> int:
    """The size of the files together. Names every DataLad link among them that lacks content."""
    links = [str(path) for path in paths if path.is_symlink() and not path.exists()]
    if links:
        raise InputError(
            f"{links[0]}: this is a link without content, as in a DataLad dataset. "
            f"Run: datalad get {shlex.join(links)}"
        )
    for path in paths:
        if not path.is_file() or not os.access(path, os.R_OK):
            raise InputError(f"{path}: no readable file is there. Check the path and permissions.")
    return sum(path.stat().st_size for path in paths)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())  # network file systems report a full disk only now
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    write_text(path, json_text(content))


def json_text(content: object) -> str:
    return json.dumps(content, indent=2, default=str, allow_nan=False) + "\n"


def remove(path: Path) -> None:
    """Delete a file, and what a killed `replacing` left of it."""
    for leftover in (path, *path.parent.glob(f".{glob.escape(path.name)}.*{PARTIAL}")):
        leftover.unlink(missing_ok=True)


def fingerprint(*things: object) -> str:
    """A digest of this release and some values, in which a file counts by name, size and date."""

    def describe(thing: object) -> object:
        if isinstance(thing, Path):
            if not thing.is_file():
                return thing.name
            return thing.name, thing.stat().st_size, thing.stat().st_mtime_ns
        if is_dataclass(thing):
            return [getattr(thing, field.name) for field in fields(thing) if field.compare]
        if hasattr(thing, "tolist"):
            return thing.tolist()
        if isinstance(thing, Mapping):
            return dict(thing)
        raise TypeError(f"cannot fingerprint {type(thing)}")

    return hashlib.sha256(
        json.dumps([__version__, *things], default=describe).encode()
    ).hexdigest()[:20]
