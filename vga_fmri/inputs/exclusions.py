"""The participants and single runs that `--exclude` leaves out."""

from collections.abc import Iterable, Mapping

from vga_fmri.inputs.files import entities_in, has_entities


def excluded_participants(exclude: Iterable[str]) -> list[str]:
    """Their names, such as sub-03."""
    return sorted({text for text in exclude if len(entities_in(text)) == 1})


def run_exclusions(exclude: Iterable[str], subject: str) -> list[str]:
    """Those that name some of this participant's runs."""
    named = ((text, entities_in(text)) for text in exclude)
    return sorted(
        {text for text, entities in named if entities["sub"] == subject and len(entities) > 1}
    )


def excludes(text: str, run: Mapping[str, str]) -> bool:
    return has_entities(run, entities_in(text))
