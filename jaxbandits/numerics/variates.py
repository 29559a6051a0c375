"""Exact samplers that reject over a whole array at once: many times faster than `jax.random`'s."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandits import tuning
from jaxbandits.numerics.axes import leading_index, pick
from jaxbandits.numerics.fusion import fence, materialize
from jaxbandits.numerics.kl import deviance
from jaxbandits.numerics.loops import while_any
from jaxbandits.numerics.stream import Stream, open_unit

UNDRAWN = -math.inf
NEGLIGIBLE = 1e-10
_LONGEST_RETRIED_AXIS = 128


class Rejection(NamedTuple):
    """What a rejection sampler needs in lockstep, where it makes all its attempts at once.

    Attributes:
        rate: a bound on the chance that one attempt fails.
        fallback: the draw if all fail, which has a `NEGLIGIBLE` chance.
    """

    rate: float
    fallback: Array | float

    @property
    def attempts(self) -> int:
        return math.ceil(math.log(NEGLIGIBLE) / math.log(self.rate))


def until_accepted(
    propose: Callable[[Stream], Array], draws: Array, rejection: Rejection, rng: Stream
) -> Array:
    """Fill each `UNDRAWN` entry of `draws` with its first proposal that is not `UNDRAWN`.

    Attempts are numbered, so an entry's draw does not depend on how long the others take. A NaN
    proposal is accepted, so that invalid parameters cannot hang the loop.
    """
    if tuning.active().lockstep:
        numbers = np.arange(rejection.attempts, dtype=np.uint32)
        proposals = fence(jax.vmap(lambda number: propose(rng.fork(number)))(numbers))
        for proposal in [*proposals, rejection.fallback]:
            draws = jnp.where(draws == UNDRAWN, proposal, draws)
        return draws

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        number, draws = carry
        return number + 1, jnp.where(draws == UNDRAWN, propose(rng.fork(number)), draws)

    return while_any(lambda carry: carry[1] == UNDRAWN, attempt, (jnp.uint32(0), draws))[1]


def until_all_accepted(
    propose: Callable[[Array, Stream], Array], parameter: Array, rejection: Rejection, rng: Stream
) -> Array:
    """A draw for each entry of `parameter`, by proposals that are seldom `UNDRAWN`.

    After one proposal for all, each attempt retries a single entry along a short first axis.
    """
    first_rng, retry_rng = rng.split()
    is_short = parameter.ndim > len(rng.batch) and len(parameter) <= _LONGEST_RETRIED_AXIS
    if tuning.active().lockstep or not is_short:
        undrawn = jnp.full_like(parameter, UNDRAWN)
        return until_accepted(partial(propose, parameter), undrawn, rejection, rng)
    places = leading_index(len(parameter), parameter.ndim - 1)

    def last_undrawn(draws: Array) -> Array:
        return jnp.where(draws == UNDRAWN, places, -1).max(axis=0)

    def retry(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        number, draws, place = carry
        proposal = propose(pick(parameter, jnp.maximum(place, 0)), retry_rng.fork(number))
        draws = materialize(jnp.where(places == place, materialize(proposal), draws))
        return number + 1, draws, last_undrawn(draws)

    draws = materialize(propose(parameter, first_rng))
    start = (jnp.uint32(0), draws, last_undrawn(draws))
    return while_any(lambda carry: carry[2].max() >= 0, retry, start)[1]


def gamma(shape: Array, rng: Stream) -> Array:
    """Gamma(shape, 1) draws for shapes of at least 1, or 0 (Marsaglia and Tsang 2000)."""

    def propose(shape: Array, rng: Stream) -> Array:
        normal_rng, test_rng = rng.split()
        d = shape - 1 / 3
        x = normal_rng.normal(shape.shape)
        w = x / jnp.sqrt(9 * d)
        growth = w * (3 + w * (3 + w))  # (1 + w)³ - 1, without cancellation
        cube = (1 + w) ** 3
        log_acceptance = x * x / 2 - d * deviance(jnp.ones_like(w), cube, -growth)
        log_test = jnp.log(test_rng.uniform(shape.shape))
        proposal = jnp.where((w <= -1) | (log_test > log_acceptance), UNDRAWN, d * cube)
        # Shape 1 is rejected most often, and is just an exponential.
        return jnp.where(shape <= 1, -shape * log_test, proposal)

    return until_all_accepted(propose, materialize(shape), Rejection(0.05, shape), rng)


def fair_binomial(trials: Array, rng: Stream) -> Array:
    """Binomial(trials, ½) draws, as floats, from int32 `trials`.

    Up to 64 coins are random bits. A larger even number 2m of them shows m + d heads, where
    P(d) / P(0) ≤ exp(-d² / (m + ½)): d is drawn by rejection from a normal, rounded away from 0.
    """
    coin_rng, rejection_rng = rng.split()
    coins = jnp.where(trials <= 64, trials, trials & 1)
    half = materialize(((trials - coins) >> 1).astype(float))

    def propose(half: Array, rng: Stream) -> Array:
        normal_rng, test_rng = rng.split()
        sd = jnp.sqrt(half / 2 + 0.25)
        z = normal_rng.normal(half.shape)
        centre_test, test = (open_unit(word) for word in test_rng.words(half.shape))
        at_centre = centre_test * (1 + math.sqrt(2 * math.pi) * sd) < 1
        d = jnp.sign(z) * (jnp.floor(sd * jnp.abs(z)) + 1)
        rejected = jnp.log(test) > _fair_binomial_log_ratio(half, d) + z * z / 2
        return jnp.where(at_centre | (half == 0), 0, jnp.where(rejected, UNDRAWN, d))

    excess = until_all_accepted(propose, half, Rejection(0.097, 0.0), rejection_rng)
    first, second = coin_rng.words(trials.shape)
    heads = _heads(first, jnp.minimum(coins, 32)) + _heads(second, jnp.maximum(coins - 32, 0))
    return half + excess + heads


def _heads(word: Array, coins: Array) -> Array:
    # XLA defines a shift by all 32 bits to give 0.
    return jax.lax.population_count(word >> (32 - coins).astype(jnp.uint32)).astype(float)


def _fair_binomial_log_ratio(m: Array, d: Array) -> Array:
    """log P(m + d heads) / P(m heads) in 2m tosses. Proposals keep |d| ≤ m - 5."""
    return (
        2 * stirling_error(m)
        - stirling_error(m + d)
        - stirling_error(m - d)
        - deviance(m + d, m, d)
        - deviance(m - d, m, -d)
        - jnp.log(1 - jnp.square(d / m)) / 2
    )


def stirling_error(n: Array) -> Array:
    """log n! - log(√(2πn) (n/e)ⁿ), to within 1e-9 for n ≥ 5."""
    inverse = 1 / n
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))


def beta_of_any_shapes(a: Array, b: Array, rng: Stream) -> Array:
    """Beta(a, b) draws for all positive shapes, from two gamma draws.

    Below 1, Gamma(a) is Gamma(a + 1) × U^(1/a). The powers underflow, so their logs are compared.
    """
    gamma_rng, power_rng = rng.split()
    shapes = jnp.stack([a, b])
    gammas = gamma(jnp.where(shapes < 1, shapes + 1, shapes), gamma_rng)
    log_powers = jnp.where(shapes < 1, jnp.log(power_rng.uniform(shapes.shape)) / shapes, 0)
    log_odds = jnp.log(gammas[0] / gammas[1]) + (log_powers[0] - log_powers[1])
    from_nearer_end = jax.nn.sigmoid(-jnp.abs(log_odds))
    return jnp.where(log_odds < 0, from_nearer_end, 1 - from_nearer_end)


def exponential(rng: Stream) -> Array:
    """One Exp(1) draw for each run. Both tails are right down to probabilities of 1e-19."""
    level_rng, side_rng = rng.split()
    tail = level_rng.uniform() / 2
    return jnp.where(side_rng.words()[0] & 1, -jnp.log(tail), -jnp.log1p(-tail))
