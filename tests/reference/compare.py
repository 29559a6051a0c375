"""The two ways to hold a policy to its reference: pull for pull, and in law."""

from collections import Counter

import numpy as np
from scipy.stats import chisquare

from tests.reference.play import first_forbidden_pull

SIGNIFICANCE = 1e-4
LEAST_EXPECTED = 20


def assert_pull_for_pull(reference, table, pulls):
    complaint = first_forbidden_pull(reference, table, pulls)
    assert complaint is None, complaint


def assert_same_law(outcomes, law):
    p = p_value(outcomes, law)
    assert p > SIGNIFICANCE, f"the outcomes do not follow the law: p = {p:.3g}"


def assert_different_law(outcomes, law):
    """Shows a test's power: the outcomes that fit the reference must not fit a faulty one."""
    p = p_value(outcomes, law)
    assert p < SIGNIFICANCE, f"the outcomes cannot tell this law from theirs: p = {p:.3g}"


def p_value(outcomes, law):
    """Pearson's test of hashable `outcomes` against `law`, which maps each to its probability."""
    seen = Counter(outcomes)
    if any(law.get(outcome, 0) == 0 for outcome in seen):
        return 0.0
    if len(law) == 1:
        return 1.0
    cells = sorted((chance * seen.total(), seen[outcome]) for outcome, chance in law.items())
    expected, observed = np.array(cells).T
    # The rarest outcomes share one cell, which is large enough for the χ² approximation.
    rare = max(
        np.searchsorted(expected, LEAST_EXPECTED),
        np.searchsorted(expected.cumsum(), LEAST_EXPECTED) + 1,
    )
    starts = [0, *range(rare, len(cells))]
    assert len(starts) > 1, "too few outcomes to test this law"
    return chisquare(np.add.reduceat(observed, starts), np.add.reduceat(expected, starts)).pvalue


def pull_counts(pulls, num_arms):
    """Each run's tuple of counts, from `[runs, T]` pulls."""
    counts = (pulls[..., None] == np.arange(num_arms)).sum(axis=1)
    return list(map(tuple, counts.tolist()))
