"""The tests of a design. A new test is a file here, and a line below."""

from collections.abc import Sequence

from vga_fmri.group.tests.anova import AnovaTest
from vga_fmri.group.tests.base import Test
from vga_fmri.group.tests.combined import CombinedTest
from vga_fmri.group.tests.signed import ScoreTest
from vga_fmri.measures import window_scores
from vga_fmri.measures.degrees import SCORES


def tests(graphs: Sequence[str]) -> list[Test]:
    """The ANOVAs come first: the curves that they read give the scores on segments too."""
    return [
        *map(AnovaTest, graphs),
        CombinedTest(SCORES[graphs[0]][0]),
        *(ScoreTest(score, score.test) for score in window_scores(graphs) if score.test),
    ]
