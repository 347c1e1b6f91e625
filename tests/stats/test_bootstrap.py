import numpy as np
import pytest

from turnscope.stats.bootstrap import percentile_interval


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_the_interval_is_numpys_whatever_draws_are_missing():
    draws = np.random.default_rng(0).normal(size=(1000, 5))
    for column, missing in enumerate((0, 1, 400, 999, 1000)):
        draws[:missing, column] = np.nan
    expected = np.nanpercentile(draws, [2.5, 97.5], axis=0)
    np.testing.assert_allclose(percentile_interval(draws), expected, rtol=1e-12)
    np.testing.assert_allclose(percentile_interval(draws[:, 0]), expected[:, 0], rtol=1e-12)
