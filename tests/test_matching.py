import numpy as np
import pytest

from vga_fmri.settings import Mapping, Method
from vga_fmri.stages.matching import contrast_pairs, draw_samples, match_lengths
from vga_fmri.stages.segments import Segment, apply_minimums, cut


def segments(stage, *lengths):
    return [Segment(f"run{i}", stage, 0, length) for i, length in enumerate(lengths)]


def test_longest_pairs_with_longest_and_remainders_return():
    lengths, (wake, sleep) = match_lengths(segments("W", 200), segments("N2", 30, 90, 60), 25)
    assert lengths == [90, 60, 30]
    assert wake == {("run0", 0, 90): 1, ("run0", 90, 60): 1, ("run0", 150, 30): 1}
    assert sleep == {("run1", 0, 90): 1, ("run2", 0, 60): 1, ("run0", 0, 30): 1}


def test_equal_segments_share_their_turn_since_only_a_name_could_choose():
    _, (wake, _) = match_lengths(segments("W", 80, 80), segments("N2", 70), 25)
    assert wake == {("run0", 0, 70): 0.5, ("run1", 0, 70): 0.5}


@pytest.mark.parametrize("seed", range(30))
def test_matched_pieces_are_equal_disjoint_and_within_their_stage(seed):
    random, times = np.random.default_rng(seed), {"run": 2}
    stages = np.repeat(random.choice(["W", "N2", "(unscored)"], 30), random.integers(1, 120, 30))
    method = Method(mapping=Mapping(min_segment=25, min_volumes=1))
    samples = draw_samples(apply_minimums(cut("run", stages), method, times), method, times)
    wake, sleep = (sample for sample in samples if sample.pair)
    assert [p.n_volumes for p in wake.pieces] == [p.n_volumes for p in sleep.pieces]
    for sample in samples:
        volumes = np.concatenate([np.arange(len(stages))[piece.volumes] for piece in sample.pieces])
        assert len(set(volumes)) == len(volumes) == sample.n_volumes
        assert set(stages[volumes]) == {sample.stage}
        assert min(piece.n_volumes for piece in sample.pieces) >= 25


def test_the_minimum_applies_after_matching_too():
    both = segments("W", 45, 45, 45) + segments("N2", 26, 26, 26, 26)
    method = Method(mapping=Mapping(min_segment=25))
    samples = draw_samples(both, method, {segment.bold: 2 for segment in both})
    assert [(sample.stage, sample.pair) for sample in samples] == [("W", None), ("N2", None)]


def test_default_and_requested_contrasts():
    assert contrast_pairs([], ["REM", "N2", "W"]) == [("W", "N2"), ("W", "REM")]
    assert contrast_pairs([], ["b", "N1", "a"]) == [("N1", "a"), ("N1", "b"), ("a", "b")]
    assert contrast_pairs(["nrem2:wake", "W:N2"], ["W", "N2"]) == [("N2", "W")]
