"""Group statistics: arrays in, named arrays out."""

from vga_fmri.stats.anova import Anova, interaction_anova
from vga_fmri.stats.clusters import Clusters, cluster_test, signed_cluster_test
from vga_fmri.stats.montecarlo import paper_cluster_test

__all__ = [
    "Anova",
    "Clusters",
    "cluster_test",
    "interaction_anova",
    "paper_cluster_test",
    "signed_cluster_test",
]
