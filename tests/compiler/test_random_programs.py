"""Compiled programs agree with eager ones. Odd seeds are large enough to run in blocks and threads."""

import pytest

from tests.compiler.programs import failure


@pytest.mark.parametrize("seed", range(150))
def test_compiled_equals_eager(seed):
    if report := failure(seed):
        pytest.fail(report, pytrace=False)
