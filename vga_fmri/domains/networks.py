"""The networks that regions' names tell of."""

import re
from collections.abc import Sequence

# As in Schaefer's 7Networks_LH_Default_PFC_1, in XCP-D's LH_Vis_1, and in Gordon's L_Default_1.
_IN_NETWORK = re.compile(r"(?:\d+Networks_)?[LR]H?_([A-Za-z]+)(?:_\w+)?_\d+", re.IGNORECASE)
_NO_NETWORK = "none", "n/a", ""


def network_name(label: str) -> str | None:
    return None if label.lower() in _NO_NETWORK else label


def networks_by_name(names: Sequence[str]) -> list[str | None]:
    """Each region's network. Names that do not sort most regions into a few give none."""
    matches = map(_IN_NETWORK.fullmatch, names)
    networks = [network_name(match[1]) if match else None for match in matches]
    named = list(filter(None, networks))
    is_grouping = 1 < len(set(named)) <= len(named) / 2 and 2 * len(named) > len(names)
    return networks if is_grouping else [None] * len(names)
