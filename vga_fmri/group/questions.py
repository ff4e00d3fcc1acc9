"""From the options to the designs that they ask for."""

from vga_fmri.errors import InputError
from vga_fmri.group.design import Design, Participant, estimator_notes, pooling_note
from vga_fmri.group.order import Order
from vga_fmri.group.stage_designs import stage_design
from vga_fmri.settings import Method, Settings
from vga_fmri.stages.matching import contrast_name, contrast_pairs


def designs_for(
    settings: Settings, method: Method, everyone: tuple[Participant, ...]
) -> tuple[tuple[Design, ...], tuple[str, ...]]:
    """Also returns what users should know of them. `method` is the one that made the maps."""
    if settings.analysis.model:
        from vga_fmri.group.models import model_designs  # slow to import

        return model_designs(settings, everyone)
    order = Order(settings.analysis.order)
    conditions = order.sorted(stage for participant in everyone for stage in participant.volumes)
    order.require_known([*conditions, *(c.session for p in everyone for c in p.cells if c.session)])
    matched = list(map(set, contrast_pairs(method.mapping.contrast, conditions)))
    pairs = contrast_pairs(settings.mapping.contrast or method.mapping.contrast, conditions)
    designs, notes = [stage_design((stage,), everyone) for stage in conditions], []
    for pair in pairs:
        designs.append(stage_design(pair, everyone, set(pair) in matched))
        if set(pair) in matched:
            continue
        if unknown := set(pair) - set(conditions):
            raise InputError(
                f"--contrast: no participant has the condition {min(unknown)}. Choose from "
                f"{', '.join(conditions)}; --compare is for sessions and other levels."
            )
        notes.append(
            f"{contrast_name(pair)} gets no ANOVA, which needs segments that are matched in "
            "length. The level 'all' with this --contrast would match them."
        )
    return tuple(designs), (*notes, *estimator_notes(designs), *pooling_note(everyone))
