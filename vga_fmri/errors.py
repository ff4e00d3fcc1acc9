"""The errors that users can act on."""

from collections import defaultdict
from collections.abc import Mapping

KILLED = (
    "its process was killed, most likely for lack of memory. Give the job more, or state what it "
    "has with --mem-mb, and run again."
)


class InputError(Exception):
    """A file or an option cannot be used. The message names it, the cause and the remedy."""


def spoken(value: object) -> str:
    """An option's value as it is typed."""
    return (" ".join(value) or "unset") if isinstance(value, tuple) else str(value)


def require_agreement(what: str, values: Mapping[str, object]) -> None:
    """Raise unless the values, which go by participant, are all the same."""
    groups = defaultdict(list)
    for participant, value in values.items():
        groups[spoken(value)].append(participant)
    if len(groups) > 1:
        listed = "; ".join(f"{value} for {', '.join(names)}" for value, names in groups.items())
        raise InputError(
            f"participants differ in {what}: {listed}. Run the participant level for all with the "
            "same settings and inputs, or name one set with --participant-label."
        )
