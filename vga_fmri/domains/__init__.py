"""Where the maps live: in voxels, or in regions."""

from collections.abc import Mapping
from typing import Any

from vga_fmri.domains.base import Domain
from vga_fmri.domains.regions import Networks, Regions
from vga_fmri.domains.voxels import Voxels
from vga_fmri.errors import require_agreement

__all__ = ["Domain", "Networks", "Regions", "Voxels", "domain_from_json", "shared_domain"]


def domain_from_json(stored: dict[str, Any]) -> Domain:
    """The inverse of `dataclasses.asdict`."""
    return Regions.from_json(stored) if "atlas" in stored else Voxels.from_json(stored)


def shared_domain(domains: Mapping[str, Domain]) -> Domain:
    """The domain that holds all of these, which go by their owners. Raises if none does."""
    require_agreement("what they hold", {owner: domain.noun for owner, domain in domains.items()})
    return next(iter(domains.values())).shared_by(domains)
