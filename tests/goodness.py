"""Goodness of fit."""

import numpy as np
from scipy import stats


def discrete_fit(draws, law, bins=60):
    """The p-value of a chi-squared test of integer draws against a SciPy law, tails included."""
    draws = np.asarray(draws, float)
    assert (draws == draws.round()).all()
    tails = np.geomspace(20 / len(draws), 1 / bins, 6)
    edges = np.unique(law.ppf([*tails, *np.linspace(0, 1, bins + 1)[1:-1], *(1 - tails)]))
    edges = edges[law.sf(edges) * len(draws) >= 5]
    expected = np.diff([0, *law.cdf(edges), 1]) * len(draws)
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    return stats.chisquare(observed, expected).pvalue
