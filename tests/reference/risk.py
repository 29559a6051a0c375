"""CVaR policies, with one weight for each reward."""

import math

import numpy as np


def cvar(values, weights, alpha):
    """Of sorted values, measured from the least so that equal values give exactly that value."""
    reached = np.minimum(weights.cumsum(axis=-1), alpha)
    return values[0] + np.diff(reached, prepend=0) @ (values - values[0]) / alpha


def dirichlet_cvars(values, concentration, alpha, draws, rng):
    return cvar(values, rng.dirichlet(concentration, draws), alpha)


def b_cvts_cvars(history, bound, alpha, draws, rng):
    values = np.sort([*history, bound])
    return dirichlet_cvars(values, np.ones(len(values)), alpha, draws, rng)


def m_cvts_cvars(history, support, alpha, draws, rng):
    counts = [np.count_nonzero(history == value) for value in support]
    return dirichlet_cvars(support, 1 + np.array(counts), alpha, draws, rng)


def fair_argmax(scores, rng):
    """The winner of each column."""
    scores = np.asarray(scores)
    return np.argmax((scores == scores.max(axis=0)) * rng.random(scores.shape), axis=0)


def u_ucb_index(history, t, alpha, bound):
    n = len(history)
    bonus = bound / alpha * math.sqrt(2 * math.log(t) / (2 * n))
    return cvar(np.sort(history), np.full(n, 1 / n), alpha) + bonus


def cvar_ucb_index(history, horizon, alpha, bound):
    n = len(history)
    shift = math.sqrt(math.log(2 * horizon**2) / (2 * n))
    cdf = np.maximum(np.arange(1, n + 1) / n - shift, 0)
    return cvar(np.sort([*history, bound]), np.diff([0, *cdf, 1]), alpha)
