"""What a scorer's label means. What could mean two things is refused, with the option to type."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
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
_TERSE = re.compile(r"r|s(\d|i+|iv)")  # also the right hand, and stimulus codes
_BLANK = re.compile(r"|na|nan|null|none|u|uns|unknown|undefined|.*(unscored|notscored).*")
_SPOILED = re.compile(r"m|mt|(body)?movement(time|artifact)?|.*(unscorable|art[ie]fact).*")


@cache
def sleep_stage(label: str) -> str | None:
    """The standard name of a usual spelling, such as N2 for "Sleep stage 2"."""
    if re.search(r"[?*+]|\d\W+\d|(?<!\w)-\d|-$", label):
        return None
    key = column_key(label)
    bare = re.sub("sleep|stage", "", key)
    if "stage" in key and re.fullmatch(r"\d|i+|iv", bare):
        bare = f"n{bare}"
    return next((name for name, forms in _SPELLINGS.items() if re.fullmatch(forms, bare)), None)


@cache
def is_terse(label: str) -> bool:
    """Whether the label is a sleep stage only if its company says so."""
    return bool(_TERSE.fullmatch(column_key(label)))


@cache
def integer_code(label: str) -> str | None:
    """The code in its plain spelling: "2" for "2.0"."""
    number = to_number(label)
    return str(int(number)) if number is not None and number.is_integer() else None


@cache
def casts_doubt(label: str) -> bool:
    """Whether the label speaks against any stage that another row gives the same time."""
    text = label.lower()
    is_hedged = re.search(r"[?*]|uncertain|unsure|doubt|^bad(_|\b)", text)
    n_stages = sum(map(_names_a_stage, _parts(text)))
    return bool(is_hedged or n_stages > 1 or _SPOILED.fullmatch(_without_stage(label)))


@cache
def gap_kind(label: str) -> str | None:
    """UNSCORED or UNCERTAIN, for a label that gives no stage or qualifies one."""
    if sleep_stage(label) or integer_code(label):
        return None
    key = _without_stage(label)
    if _BLANK.fullmatch(key) or _SPOILED.fullmatch(key) or re.match(r"bad(_|\b)", label.lower()):
        return UNSCORED
    return UNCERTAIN if casts_doubt(label) or _names_a_stage(_parts(label)[0]) else None


def condition(label: str) -> str:
    """The name that a label goes by in tables and file names."""
    if label.isascii() and label.isdigit():
        return label
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", label)))
    return sleep_stage(label) or gap_kind(label) or letters


def code_key(label: str) -> str:
    return integer_code(label) or label.strip().lower()


def codes_from_option(pairs: Iterable[str]) -> dict[str, str]:
    """What `--stage-codes` calls each code."""
    split = (pair.rpartition("=") for pair in pairs)
    return {code_key(code): name.strip() for code, _, name in split}


def codes_from_levels(levels: object) -> dict[str, str]:
    """What a sidecar's Levels call each code, where that is a stage or a single word."""
    codes = {}
    for code, entry in levels.items() if isinstance(levels, Mapping) else ():
        text = str((entry.get("Description") if isinstance(entry, Mapping) else entry) or "")
        first, *others = (phrase.strip() for phrase in re.split(r"[(),:;]| - ", text))
        # "Light sleep (N2)" names a stage, and "Awakening (N2)" does not.
        phrases = [first, *others] if sleep_stage(first) or "sleep" in first.lower() else []
        named = {stage for phrase in phrases if (stage := sleep_stage(phrase))}
        if len(named) == 1 and not re.search("uncertain|unscor", text.lower()):
            codes[code_key(code)] = named.pop()
        elif (
            integer_code(code) and text and (gap_kind(text) or re.fullmatch(r"[A-Za-z]\w*", text))
        ) or (is_terse(code) and text and not re.search(r"sleep|stage|rem\b", text.lower())):
            codes[code_key(code)] = text
    return codes


@dataclass(frozen=True)
class Vocabulary:
    """The labels of one file. `of_stages` says that their column is named for sleep stages."""

    path: Path
    labels: frozenset[str]
    codes: Mapping[str, str]
    of_stages: bool

    def spelled(self, label: str) -> str:
        """The label, or what its code stands for."""
        return self.codes.get(code_key(label), label)

    def is_stage(self, label: str) -> bool:
        """Whether the label is beyond doubt a stage or a condition, and no event."""
        if code_key(label) in self.codes:
            return not gap_kind(self.spelled(label))
        return bool(sleep_stage(label)) and (self.of_stages or not is_terse(label))

    def is_code(self, label: str) -> bool:
        return bool(integer_code(label) or is_terse(label))

    def translate(self, labels: set[str]) -> dict[str, str]:
        """The condition, UNSCORED or UNCERTAIN for each of these labels."""
        # Among events, a number may be a trigger.
        in_use = self.labels if self.of_stages else labels
        meanings = {label: self._meaning(label, in_use) for label in sorted(labels)}
        if unknown := [code_key(label) for label, meaning in meanings.items() if not meaning]:
            unknown = sorted(set(unknown), key=lambda code: (to_number(code) or 0, code))
            listed = [code.upper() for code in unknown[:_MOST_CODES]]
            pairs = [*map("=".join, self.codes.items()), *(f"{code}=?" for code in listed)]
            raise InputError(
                f"{self.path}: labs differ in what the codes {', '.join(listed)} mean. Give Levels "
                f"in the file's JSON sidecar, or type --stage-codes={','.join(pairs)} with W, N1, "
                "N2, N3, REM, another name or n/a for each ?."
            )
        return meanings

    def _meaning(self, label: str, in_use: Iterable[str]) -> str:
        """Empty for a code that nothing in this file explains."""
        if code_key(label) not in self.codes:
            stages = {sleep_stage(other) for other in self.labels if self.is_stage(other)} - {None}
            if code := integer_code(label):
                # Beside a W of the same scorer, these three can only be the stages of sleep.
                numbers = {integer_code(other) for other in in_use} - {None, *self.codes}
                return f"N{code}" * (WAKE in stages and numbers <= {"1", "2", "3"})
            if is_terse(label) and not stages:
                return ""
            if to_number(label) is not None:
                raise InputError(
                    f"{self.path}: {label!r} is not a stage. Name the right column with "
                    "--stage-column."
                )
        name = condition(self.spelled(label))
        if not name.isascii() or (name in SLEEP_STAGES and not sleep_stage(self.spelled(label))):
            raise InputError(
                f"{self.path}: the label {label!r} cannot go into a BIDS file name. "
                f"Rename it with --stage-codes '{label}=NAME'."
            )
        return name


def in_order(conditions: Iterable[str]) -> list[str]:
    """The sleep stages from W to REM, then any other conditions by name."""
    names = set(conditions)
    return [stage for stage in SLEEP_STAGES if stage in names] + sorted(names - set(SLEEP_STAGES))


def _without_stage(label: str) -> str:
    return re.sub("^(sleep)?stage", "", column_key(label))


def _parts(label: str) -> list[str]:
    return [part.strip() for part in re.split(r"[/()?*,]|\bor\b|(?<=\d)-(?=.)", label.lower())]


def _names_a_stage(part: str) -> bool:
    return bool(integer_code(part) or (sleep_stage(part) and not is_terse(part)))
