"""The order of conditions, sessions and levels, for trends, effects and figures."""

from collections.abc import Iterable
from dataclasses import dataclass

from vga_fmri.errors import InputError
from vga_fmri.stages.vocabulary import SLEEP_STAGES, condition, in_order
from vga_fmri.tables import to_number

_DEPTHS = SLEEP_STAGES[:4]


def is_named(level: object, label: str) -> bool:
    """Whether a label that was typed stands for this level."""
    if isinstance(level, float):
        return to_number(label) == level
    return level in (label, label.removeprefix("ses-"), condition(label))


@dataclass(frozen=True)
class Order:
    """`labels` are those of --order."""

    labels: tuple[str, ...] = ()

    def positions(self, levels: Iterable[str]) -> dict[str, int]:
        """Of the levels that are named. If none is, W to N3 count from 0 to 3."""
        distinct = set(levels)
        for labels in (self.labels, _DEPTHS):
            named = {v: i for i, label in enumerate(labels) for v in distinct if is_named(v, label)}
            if named:
                break
        return named

    def sorted(self, levels: Iterable[str]) -> list[str]:
        """Those that are named come first."""
        usual = in_order(levels)
        positions = self.positions(usual) if self.labels else {}
        return sorted(usual, key=lambda level: positions.get(level, len(self.labels) + len(usual)))

    def require_known(self, levels: Iterable[str]) -> None:
        known = in_order(levels)
        for label in self.labels:
            if self.labels.count(label) > 1:
                raise InputError(f"--order: {label} is named twice. Name it once.")
            if not any(is_named(level, label) for level in (*known, *SLEEP_STAGES)):
                raise InputError(
                    f"--order: {label} is no condition, session or level of the model. Choose "
                    f"from {', '.join(known)}."
                )
