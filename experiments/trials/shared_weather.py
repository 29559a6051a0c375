"""What shared weather costs B-CVTS, over 20 seasons of 50 fields: python shared_weather.py

The maize data have no seasons, so seasons are made for them: a Gaussian copula ties the fields of a
season together, and leaves each planting date its own law. Each set of yields is simulated with
its seasons and without, so that the two differ in nothing else.
"""

import numpy as np
from scipy.special import ndtr

import jaxbandits as jb

ALPHA, FIELDS, SEASONS, RUNS = 0.2, 50, 20, 1_040
RECORD = 2_000  # seasons to draw from
OWN = 0.25  # the part of a season's variance that differs between planting dates


def seasonal_yields(shared: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Each date's yields, season after season. `shared` is the correlation of two of its fields."""
    weather, yields = rng.normal(size=(RECORD, 1)), []
    for sample in jb.data.load_dataset("maize").samples:
        season = np.sqrt(1 - OWN) * weather + np.sqrt(OWN) * rng.normal(size=(RECORD, 1))
        scores = np.sqrt(shared) * season + np.sqrt(1 - shared) * rng.normal(size=(RECORD, FIELDS))
        yields.append(np.quantile(sample, ndtr(scores.ravel()), method="inverted_cdf"))
    return yields


def outcome(arms: jb.arms.Empirical) -> str:
    result = jb.simulate(
        jb.policies.b_cvts(alpha=ALPHA, bound=10_000),
        arms,
        objective=jb.objectives.CVaR(ALPHA),
        horizon=FIELDS * SEASONS,
        batch_size=FIELDS,
        runs=RUNS,
    )
    regret = result.regret[:, -1] / 1_000  # t/ha
    misled = result.pulls.argmax(axis=1) != arms.cvar(ALPHA).argmax()
    return (
        f"regret {regret.mean():.0f} ± {result.stderr[-1] / 1_000:.1f}, 95th percentile "
        f"{np.quantile(regret, 0.95):.0f}, wrong date sown most in {misled.mean():.0%} of runs"
    )


if __name__ == "__main__":
    seasons = np.repeat(np.arange(RECORD), FIELDS)
    for shared in (0, 0.5, 0.9):
        yields = seasonal_yields(shared, np.random.default_rng(0))
        dated = jb.arms.Empirical(yields, seasons=[seasons] * len(yields))
        print(f"Correlation {shared}")
        print(f"  own weather:    {outcome(jb.arms.Empirical(yields))}")
        print(f"  shared weather: {outcome(dated)}", flush=True)
