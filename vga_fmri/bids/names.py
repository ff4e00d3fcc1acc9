"""The names of outputs."""

from dataclasses import dataclass

from vga_fmri.stages.matching import contrast_name


def bids_name(suffix: str, **entities: str | None) -> str:
    return "_".join([*(f"{key}-{value}" for key, value in entities.items() if value), suffix])


@dataclass(frozen=True)
class MapNames:
    """The names of a participant's maps for one stage, or for the two stages of a contrast."""

    participant: str
    space: str
    stages: tuple[str, ...] = ()

    def __call__(
        self,
        suffix: str,
        graph: str | None = None,
        view: str | None = None,
        side: str | None = None,
    ) -> str:
        """Without extension. `side` is one stage of a contrast."""
        if len(self.stages) == 2:
            entities = {"contrast": contrast_name(self.stages), "graph": graph, "stage": side}
        else:
            entities = {"stage": "".join(self.stages), "graph": graph, "view": view}
        name = bids_name(suffix, space=self.space, **entities)
        return f"{self.participant}/func/{self.participant}_{name}"
