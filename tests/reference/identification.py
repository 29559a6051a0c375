"""Top Two and the Kinf stopping rule, by searches that use no derivative and skip nothing."""

import numpy as np

from tests.reference.empirical_likelihood import kinf, least


def transport_cost(ahead, behind, bound):
    (high, high_counts), (low, low_counts) = (
        np.unique(np.asarray(rewards, float), return_counts=True) for rewards in (ahead, behind)
    )
    if not len(ahead) or not len(behind) or np.mean(ahead) <= np.mean(behind):
        return 0.0

    def cost(u):
        down = len(ahead) * kinf(-high, -u, 0.0, high_counts)
        return down + len(behind) * kinf(low, u, bound, low_counts)

    with np.errstate(invalid="ignore"):
        return least(cost, np.mean(behind), np.mean(ahead))


def challenger_scores(histories, leader, challenger, bound):
    scores = np.array([transport_cost(histories[leader], other, bound) for other in histories])
    scores[leader] = np.inf
    return scores + (challenger == "tci") * np.log([len(history) for history in histories])


def dirichlet_leaders(histories, bound, rng, size):
    atoms = [np.append(history, [0, bound]) for history in histories]
    return np.argmax([rng.dirichlet(np.ones(len(x)), size) @ x for x in atoms], axis=0)


def margin(histories, delta, bound):
    """The best empirical arm, and how far its least cost is above the threshold."""
    t, best = sum(map(len, histories)), int(np.argmax([np.mean(h) for h in histories]))
    threshold = np.log(1 / delta) + 2 * np.log(1 + t / 2) + 2 + np.log(len(histories) - 1)
    return best, challenger_scores(histories, best, "tc", bound).min() - threshold
