"""Finding a failure's cause, which Nipype passes on inside the text of tracebacks."""

import re
import shutil
import traceback
from pathlib import Path

_FULL_DISK = re.compile("No space left|quota exceeded|File too large|SIGXFSZ")
_MISSING_PROGRAM = re.compile(
    r"^.*(?:No command .* found|: (?:command )?not found).*", re.MULTILINE
)
_EXCEPTION = re.compile(r"^\s*([\w.]+(?:Error|Exception)\b.*)", re.MULTILINE)
_NEARLY_FULL_BYTES = 2**28
_LAST_WORDS = re.compile(
    r"(?:Standard error|Stderr):\s*\n(.*?)\n\s*(?:Return code|Traceback):", re.DOTALL
)


def explain(error: Exception, log: Path) -> str:
    text = _traceback(error)
    if _FULL_DISK.search(text):
        return (
            "the disk or quota is full. Free space in OUT_DIR and the work folder, and run again."
        )
    if stated := _stated_cause(text):
        return stated
    if missing := _MISSING_PROGRAM.search(text):
        return f"a program is missing ({missing[0].strip()}). Install it, and run again; see {log}."
    last_words = [
        lines.strip().splitlines()[-1] for lines in _LAST_WORDS.findall(text) if lines.strip()
    ]
    cause = (last_words or _EXCEPTION.findall(text) or [repr(error)])[-1].strip().rstrip(".")
    hint = " The disk is nearly full." if _is_nearly_full(log.parent) else ""
    return f"{cause}.{hint} See {log}."


def may_have_spoiled_work(error: Exception, work_dir: Path) -> bool:
    """On a full disk, programs leave short files and report success. None may be reused."""
    text = _traceback(error)
    stated = _stated_cause(text)
    return str(work_dir) in stated if stated else not _MISSING_PROGRAM.search(text)


def _stated_cause(text: str) -> str | None:
    """The message of one of our own errors."""
    stated = re.findall(r"(?:InputError|ChildProcessError): (.*)", text)
    return stated[-1] if stated else None


def _is_nearly_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES


def _traceback(error: Exception) -> str:
    return "".join(traceback.format_exception(error))
