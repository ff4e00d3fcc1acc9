"""What a scorer's label means."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from vga_fmri.errors import InputError
from vga_fmri.tables import column_key, to_number

WAKE = "W"
SLEEP_STAGES = (WAKE, "N1", "N2", "N3", "REM")
# No condition can have these names: a condition's is alphanumeric.
UNSCORED, UNCERTAIN = "(unscored)", "(uncertain)"

_MOST_CODES = 12  # in a message
_SPELLINGS = {
    WAKE: r"w|wk|wake|awake|wakefulness|waking",
    "N1": r"(n|s|nrem|nonrem)(1|i)",
    "N2": r"(n|s|nrem|nonrem)(2|ii)",
    "N3": r"(n|s|nrem|nonrem)(3|4|iii|iv)|sws|slowwave",  # AASM's N3 is R&K's stages 3 and 4
    "REM": r"r|rem|rapideyemovement",
}
_NO_SCORE = re.compile(
    r"|na|nan|null|none|u|m|mt|uns|unknown|undefined|bad|movement(time)?|.*(unscor|notscored).*"
    r"|art[ie]fact.*"
)


class UnknownCodesError(InputError):
    """Integer labels that nothing explains."""

    def __init__(self, path: Path, codes: list[str], known: Mapping[str, str]) -> None:
        pairs = [*map("=".join, known.items()), *(f"{code}=?" for code in codes[:_MOST_CODES])]
        super().__init__(
            f"{path}: labs differ in what the stage codes {', '.join(codes[:_MOST_CODES])} mean. "
            f"Give Levels in the file's JSON sidecar, or type --stage-codes={','.join(pairs)} "
            "with W, N1, N2, N3, REM or n/a for each ?."
        )
        self.fit_beside_wake = set(codes) <= {"1", "2", "3"}


@cache
def sleep_stage(label: str) -> str | None:
    """The standard name of a usual spelling, such as N2 for "Sleep stage 2"."""
    if re.search(r"[?*]|\d\W+\d|(?<!\w)-\d", label):
        return None
    key = column_key(label)
    bare = re.sub("sleep|stage", "", key)
    if "stage" in key and re.fullmatch(r"\d|i+|iv", bare):
        bare = f"n{bare}"
    return next((name for name, forms in _SPELLINGS.items() if re.fullmatch(forms, bare)), None)


@cache
def integer_code(label: str) -> str | None:
    """The code in its plain spelling: "2" for "2.0"."""
    number = to_number(label)
    return str(int(number)) if number is not None and number.is_integer() else None


@cache
def doubt(label: str) -> str | None:
    """UNSCORED or UNCERTAIN, for a label that gives no stage or hedges one."""
    if sleep_stage(label) or integer_code(label):
        return None
    if _NO_SCORE.fullmatch(re.sub("^(sleep)?stage", "", column_key(label))):
        return UNSCORED
    parts = [part.strip() for part in re.split(r"[/()?*,]|\bor\b|(?<=\d)-", label.lower())]
    hedged = "?" in label or sleep_stage(parts[0]) or integer_code(parts[0])
    return UNCERTAIN if hedged or "uncertain" in label.lower() else None


def condition(label: str) -> str:
    """The name that a label goes by in tables and file names."""
    if label.isascii() and label.isdigit():
        return label
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", label)))
    return sleep_stage(label) or doubt(label) or sleep_stage(letters) or letters


def code_key(label: str) -> str:
    return integer_code(label) or label.strip().lower()


def codes_from_option(pairs: Iterable[str]) -> dict[str, str]:
    """The meaning of each code in `--stage-codes`."""
    split = (pair.rpartition("=") for pair in pairs)
    return {code_key(code): condition(name.strip()) for code, _, name in split}


def codes_from_levels(levels: object) -> dict[str, str]:
    """The meaning of each code in a sidecar's Levels."""
    codes = {}
    for code, entry in levels.items() if isinstance(levels, Mapping) else ():
        text = str((entry.get("Description") if isinstance(entry, Mapping) else entry) or "")
        phrases = [phrase.strip() for phrase in re.split(r"[(),:;]| - ", text)]
        named = {stage for phrase in phrases if (stage := sleep_stage(phrase))}
        if len(named) == 1 and not re.search("uncertain|unscor", text.lower()):
            codes[code_key(code)] = named.pop()
        elif integer_code(code) and text and (doubt(text) or re.fullmatch(r"[A-Za-z]\w*", text)):
            codes[code_key(code)] = condition(text)
    return {code: name for code, name in codes.items() if not sleep_stage(code)}


def translate(
    labels: set[str], codes: Mapping[str, str], path: Path, study_names_wake: bool
) -> dict[str, str]:
    """The condition, UNSCORED or UNCERTAIN for each label of one file."""
    meanings, open_codes = {}, set()
    for label in sorted(labels):
        if code_key(label) in codes:
            meanings[label] = codes[code_key(label)]
        elif code := integer_code(label):
            meanings[label] = f"N{code}"
            open_codes.add(code)
        elif to_number(label) is None:
            meanings[label] = condition(label)
        else:
            raise InputError(
                f"{path}: {label!r} is not a stage. Name the right column with --stage-column."
            )
        if not meanings[label].isascii():
            raise InputError(
                f"{path}: the label {label!r} cannot go into a BIDS file name. "
                f"Rename it with --stage-codes '{label}=NAME'."
            )
    if open_codes:
        error = UnknownCodesError(path, sorted(open_codes, key=int), codes)
        if not (error.fit_beside_wake and (study_names_wake or WAKE in map(sleep_stage, labels))):
            raise error
    return meanings


def in_order(conditions: Iterable[str]) -> list[str]:
    """The sleep stages from W to REM, then any other conditions by name."""
    names = set(conditions)
    return [stage for stage in SLEEP_STAGES if stage in names] + sorted(names - set(SLEEP_STAGES))
