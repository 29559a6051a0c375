import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from jaxbandits.arms import (
    Bernoulli,
    Beta,
    ClippedGaussian,
    Combined,
    Empirical,
    Exponential,
    Gaussian,
    Mixture,
    Multinomial,
    Poisson,
    Uniform,
)
from jaxbandits.errors import UndefinedError

LAWS = [
    *((Bernoulli([p]), stats.bernoulli(p)) for p in (0, 0.3)),
    *((Poisson([mean]), stats.poisson(mean)) for mean in (0, 1e-9, 14.3, 1e6)),
    (
        Multinomial([3, 0, 0.5], [[1, 2, 5]]),
        stats.rv_discrete(values=([3, 0, 0.5], [1 / 8, 2 / 8, 5 / 8]))(),
    ),
    (Empirical([[3, 1, 3, 3]]), stats.rv_discrete(values=([1, 3], [0.25, 0.75]))()),
    (Gaussian([1], 2), stats.norm(1, 2)),
    (Exponential([3]), stats.expon(scale=3)),
    (Uniform([-1], 2), stats.uniform(-1, 3)),
    *((Beta([a], b), stats.beta(a, b)) for a, b in [(0.01, 3), (1, 1), (2, 0.5), (1e6, 1e6)]),
]


@pytest.mark.parametrize(("arms", "law"), LAWS)
def test_laws_agree_with_scipy(arms, law):
    x = np.array([-2, 0, 0.5, 1, 3, *law.ppf([0.001, 0.3, 0.999])])[:, None]
    is_discrete = isinstance(law.dist, stats.rv_discrete)
    assert_allclose(arms.mean(), law.mean())
    assert_allclose(arms.cdf(x), law.cdf(x))
    assert arms.cdf(np.array([[-np.inf], [np.inf]])).tolist() == [[0], [1]]
    assert_allclose(arms.log_mass(x), law.logpmf(x) if is_discrete else -np.inf, atol=1e-8)
    assert_allclose(arms.log_density(x), -np.inf if is_discrete else law.logpdf(x), atol=1e-8)


def test_clipped_gaussian():
    arms, law = ClippedGaussian([0.9], 1), stats.norm(0.9)
    x = np.array([[-1], [0], [0.4], [1]])
    assert_allclose(arms.mean(), 0.649496, atol=5e-7)
    assert_allclose(arms.cdf(x).ravel(), [0, law.cdf(0), law.cdf(0.4), 1])
    assert_allclose(np.exp(arms.log_mass(x)).ravel(), [0, law.cdf(0), 0, law.sf(1)])
    assert_allclose(np.exp(arms.log_density(x)).ravel(), [0, 0, law.pdf(0.4), 0])


def test_nested_laws():
    mixture = Mixture([Bernoulli([0.2]), Uniform([0], 2)], [3, 1])
    arms = Combined([mixture, Empirical([[1, 4]])])
    assert_allclose(arms.mean(), [0.4, 2.5])
    assert_allclose(arms.cdf([1, 0]), [0.875, 0])
    assert_allclose(np.exp(arms.log_mass(1)), [0.15, 0.5])
    assert_allclose(np.exp(arms.log_density(1)), [0.125, 0])
    values, weights = arms.for_runs(0, np.arange(3)).atoms()
    assert_allclose((weights * values**2).sum(-1), [[0.15 + 1 / 3, 8.5]] * 3)


def test_each_arm_has_the_divergence_of_its_own_family():
    arms = Combined([Bernoulli([0.2]), Gaussian([0.2], 2), Poisson([0.2]), Exponential([0.2])])
    expected = [
        stats.entropy([0.2, 0.8], [0.5, 0.5]),
        0.09 / 8,
        special.kl_div(0.2, 0.5),
        0.4 - 1 - np.log(0.4),
    ]
    assert_allclose(arms.kl_to_mean(0.5), expected, rtol=1e-12)
    with pytest.raises(UndefinedError, match="Gaussian arms do not define atoms"):
        arms.atoms()


def kinf_integrand(gap, slack):
    return np.log(slack + (1 - slack) * gap / 0.3)


def by_atoms(arms, slack):
    (values,), (weights,) = arms.atoms()
    assert_allclose([weights.sum(), weights @ values], [1, arms.mean()[0]], atol=1e-7)
    return weights @ kinf_integrand(1 - values, slack)


def by_quantiles(gap_at, slack, kinks=()):
    points = [1e-9, 1e-6, 1e-3, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999, *kinks]
    return integrate.quad(
        lambda level: kinf_integrand(gap_at(level), slack),
        0,
        1,
        points=points,
        limit=300,
        epsabs=1e-7,
    )[0]


@pytest.mark.parametrize("a", [0.01, 1, 30, 1e6])
@pytest.mark.parametrize("b", [0.01, 0.5, 2, 1e6])
def test_beta_atoms_integrate_the_integrand_of_kinf(a, b):
    for slack in [0.5, 1e-6] + [0] * (b > 1):
        expected = by_quantiles(lambda level: special.betaincinv(b, a, level), slack)
        assert by_atoms(Beta([a], b), slack) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("loc", "scale"), [(0.9, 1), (0.9, 2), (0.5, 1e-4), (0.5, 0.06), (-3, 1), (9, 0.1), (0, 1e12)]
)
def test_clipped_gaussian_atoms_integrate_the_integrand_of_kinf(loc, scale):
    kinks = special.ndtr((np.array([0, 1]) - 1 + loc) / scale)
    for slack in [0.5, 1e-6]:
        expected = by_quantiles(
            lambda level: np.clip(1 - loc + scale * special.ndtri(level), 0, 1), slack, kinks
        )
        assert by_atoms(ClippedGaussian([loc], scale), slack) == pytest.approx(expected, abs=1e-6)


def test_uniform_atoms_integrate_a_logarithmic_singularity():
    assert by_atoms(Uniform([0], 1), 0) == pytest.approx(-1 - np.log(0.3), abs=1e-9)


def bounded(p):
    mixture = Mixture([ClippedGaussian(p[:1], p[1]), Bernoulli(p[2:])], [p[0], p[1]])
    ratings = Multinomial([0, p[0], 1], [[p[1], 0, p[2]]])
    return Combined([mixture, Beta(p[:1], 9 * p[1]), Uniform(-p[:1], 4 * p[1]), ratings])


def unbounded(p):
    return Combined([Poisson(p[:1]), Exponential(p[1:2]), Gaussian(p[2:], p[0])])


@pytest.mark.parametrize("build", [bounded, unbounded])
@pytest.mark.slow
def test_traced_laws_have_the_hosts_values_and_slopes(build):
    x = np.array([[-1], [0], [0.25], [1], [20]])

    def quantities(p):
        arms = build(p)
        if build is bounded:
            values, weights = arms.atoms()
            last = (weights * values**3).sum(-1)
        else:
            last = arms.kl_to_mean(0.9)
        return arms.mean(), arms.cdf(x), arms.log_mass(x), arms.log_density(x), last

    @jax.jit(compiler_options={"xla_backend_optimization_level": 0})
    def traced(p, directions):
        values, pull_back = jax.vjp(quantities, p)
        return values, pull_back(directions)[0]

    p, rng = np.array([0.3, 0.4, 0.6]), np.random.default_rng(0)
    expected = quantities(p)
    directions = tuple(rng.normal(size=value.shape) * np.isfinite(value) for value in expected)

    def projected(p):
        return sum(
            (d * np.where(d == 0, 0, value)).sum()
            for d, value in zip(directions, quantities(p), strict=True)
        )

    values, slopes = traced(p, directions)
    for value, wanted in zip(values, expected, strict=True):
        assert_allclose(value, wanted, rtol=1e-4, atol=1e-6)
    differences = [(projected(p + step) - projected(p - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(slopes, differences, rtol=1e-3)


def test_a_mixture_weight_of_zero_has_its_gradient():
    def log_mass(weight):
        return Mixture([Bernoulli([0.2]), Bernoulli([0.8])], [1 - weight, weight]).log_mass(1)[0]

    assert jax.jit(jax.grad(log_mass))(0.0) == pytest.approx(3)


def test_the_traced_poisson_cdf_keeps_its_digits_at_large_means():
    means = np.array([3, 150, 200, 1e3, 1e6])
    x = np.floor(means + np.linspace(-4, 4, 33)[:, None] * np.sqrt(means))
    traced = jax.jit(lambda means: Poisson(means).cdf(x))(means)
    assert_allclose(traced, stats.poisson.cdf(x, means), atol=1e-4)
