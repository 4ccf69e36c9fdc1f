"""Every step equals a batch run."""

import pytest
from unit.plans.checks import SHAPES, check_many


@pytest.mark.parametrize("shape", SHAPES)
def test_each_step_equals_a_recompute(shape):
    check_many(shape, range(16), depths=(1, 1, 2))


@pytest.mark.long
@pytest.mark.parametrize("round", range(1, 6))
@pytest.mark.parametrize("shape", SHAPES)
def test_each_step_of_deeper_queries_equals_a_recompute(shape, round):
    check_many(shape, range(round * 100, round * 100 + 20), depths=(1, 2, 2, 3))
