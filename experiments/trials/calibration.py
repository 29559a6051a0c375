"""How often `recommend` is right about simulated trials: python calibration.py > designs.csv

Writes a row for each design and α, and a summary to standard error. With --tied, all arms have the
same mean and the least stable counts as the best, which is the hardest case for ruling out.
"""

import argparse
import itertools
import sys
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from designs import ARMS, SD, Design, advise, shortfalls
from scipy import stats

TRIALS = {1.0: 800, 0.2: 400}
BOTH = (False, True)
DESIGNS = [
    Design(*levels) for levels in itertools.product((3, 10, 30), (1, 20), BOTH, (1, 4), BOTH, BOTH)
]
# Only here is a t test valid that counts each environment as independent.
LOCAL = [replace(d, local=True) for d in DESIGNS if d.sites > 1 and not (d.unequal or d.skewed)]


def least_squares(table: np.ndarray) -> tuple[int, np.ndarray]:
    """The best arm of `table` `[arms, blocks]`, and the arms that a t test puts below it."""
    arm, block = np.nonzero(~np.isnan(table))
    x = np.hstack([np.eye(ARMS)[arm], np.eye(table.shape[1])[block][:, 1:]])
    y, inverse = table[arm, block], np.linalg.inv(x.T @ x)
    fitted = inverse @ (x.T @ y)
    df, best = len(y) - len(fitted), fitted[:ARMS].argmax()
    variance = np.sum((y - x @ fitted) ** 2) / df * inverse[:ARMS, :ARMS]
    errors = np.sqrt(np.diag(variance) + variance[best, best] - 2 * variance[best])
    return best, fitted[best] - fitted[:ARMS] > stats.t.ppf(0.975, df) * errors


def covered(arms: list, name: str, truths: np.ndarray) -> float:
    limits = ((getattr(arm, name), truth) for arm, truth in zip(arms, truths, strict=True))
    return np.mean([own[0] <= truth <= own[1] for own, truth in limits if own])


def score(design: Design, alpha: float, rng: np.random.Generator, tied: bool) -> dict[str, float]:
    means, yields = design.draw(rng, 0 if tied else SD)
    cvars, control = means - shortfalls(design, alpha), rng.integers(ARMS)
    best = ARMS - 1 if tied else cvars.argmax()
    advice = advise(yields, alpha, control)
    scores = {
        "interval": covered(advice.arms, "cvar_interval", cvars),
        "gain_interval": covered(advice.arms, "gain_interval", cvars - cvars[control]),
        "picks_best": advice.best == str(best),
        "best_ruled_out": str(best) not in (advice.best, *advice.rivals),
        "ruled_out": ARMS - 1 - len(advice.rivals),
    }
    if alpha == 1:
        cells = yields.mean(axis=3)
        pick, by_season = least_squares(cells.mean(axis=2))
        _, by_environment = least_squares(cells.reshape(ARMS, -1))
        scores |= {
            "ls_picks_best": pick == best,
            "t_ruled_out": by_season.sum(),
            "environment_t_ruled_out": by_environment.sum(),
            "environment_t_best_ruled_out": by_environment[best],
        }
    return scores


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """The worst design of each α and number of seasons."""
    at_one = [
        "ls_picks_best",
        "t_ruled_out",
        "environment_t_ruled_out",
        "environment_t_best_ruled_out",
    ]
    rows = rows.reindex(columns=rows.columns.union(at_one))
    rows = rows.assign(
        picks_less_ls=rows.picks_best - rows.ls_picks_best,
        power=rows.ruled_out / rows.t_ruled_out,
        environment_power=rows.ruled_out / rows.environment_t_ruled_out,
    )
    lowest = ["interval", "gain_interval", "picks_less_ls", "power", "environment_power"]
    highest = ["best_ruled_out", "environment_t_best_ruled_out"]
    worst = dict.fromkeys(lowest, "min") | dict.fromkeys(highest, "max")
    return rows.groupby(["alpha", "local", "seasons"]).agg(worst).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    parser.add_argument("--alpha", type=float, choices=TRIALS, help="only this one")
    parser.add_argument("--tied", action="store_true")
    options = parser.parse_args()
    rows = []
    for alpha, count in TRIALS.items():
        if options.alpha not in (None, alpha) or (options.tied and alpha < 1):
            continue
        for seed, design in enumerate(DESIGNS + LOCAL):
            rng, trials = np.random.default_rng(seed), round(count * options.scale)
            scores = pd.DataFrame(score(design, alpha, rng, options.tied) for _ in range(trials))
            rows.append({"alpha": alpha, **asdict(design), "trials": trials, **scores.mean()})
    pd.DataFrame(rows).round(4).to_csv(sys.stdout, index=False)
    print(summary(pd.DataFrame(rows)).to_string(), file=sys.stderr)


if __name__ == "__main__":
    main()
