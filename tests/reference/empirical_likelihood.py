"""Bounded IMED and empirical KL-UCB, by searches that use no derivative."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from tests.reference.index import DeterministicIndex


def least(function, low, high):
    inner = minimize_scalar(
        function, bounds=(low, high), method="bounded", options={"xatol": 1e-13}
    )
    with np.errstate(divide="ignore"):
        return min(inner.fun, function(low), function(high))


def kinf(values, target, bound, weights=None):
    if np.average(values, weights=weights) >= target:
        return 0.0
    if target >= bound:
        return np.inf
    z = (bound - np.asarray(values)) / (bound - target)
    return -least(lambda lam: -np.average(np.log(1 - lam + lam * z), weights=weights), 0, 1)


@dataclass
class BoundedIMED(DeterministicIndex):
    bound: float = 1.0

    def indices(self, histories):
        best = max(h.mean() for h in histories)
        return -np.array([len(h) * kinf(h, best, self.bound) + np.log(len(h)) for h in histories])


@dataclass
class EmpiricalKLUCB(DeterministicIndex):
    bound: float = 1.0

    def indices(self, histories):
        log_t = np.log(sum(map(len, histories)))

        def index(h):
            def dual(z):
                return z - np.exp(np.log(z - h).mean() - log_t / len(h))

            return least(dual, self.bound, self.bound + len(h) * (self.bound - h.min() + 1))

        return np.array([index(h) for h in histories])
