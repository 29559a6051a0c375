import numpy as np
import pytest

import jaxbandits as jb

ARMS = jb.arms.Gaussian(jb.arms.RandomNormal(0, 0.3, arms=3))


def watch(run, arms=ARMS):
    return jb.watch(jb.policies.lb_sda(), arms, horizon=60, seed=4, run=run)


def test_a_watched_run_is_that_run_of_the_simulation():
    result = jb.simulate(jb.policies.lb_sda(), ARMS, horizon=60, runs=6, seed=4)
    listed = jb.arms.Gaussian(ARMS.for_runs(4, np.arange(6)).mean())
    for trace in (watch(5), watch(5, listed)):
        gaps = trace.means.max() - trace.means
        np.testing.assert_allclose(gaps[trace.arms].cumsum()[result.t - 1], result.regret[5])


def test_rounds_follow_from_the_rewards():
    trace = watch(0)
    first, *later = trace.rounds
    assert (first.start, first.leader, first.winners) == (0, None, (0, 1, 2))
    assert {len(round_.winners) for round_ in later} >= {0, 1}
    for round_ in later:
        seen = [trace.rewards[: round_.start][trace.arms[: round_.start] == k] for k in range(3)]
        leader = seen[round_.leader]
        assert len(leader) == max(map(len, seen))
        assert round_.winners == tuple(
            k
            for k, own in enumerate(seen)
            if len(own) < len(leader) and own.mean() >= leader[-len(own) :].mean()
        )


def test_undersampling_counts_rounds_not_pulls():
    rounds, runs = [2, 3, 12], 24
    found = jb.undersampling(jb.policies.lb_sda(), ARMS, rounds=rounds, runs=runs, seed=4)
    neglected = [
        [
            (trace.arms[trace.notes["round"] <= r] == trace.means.argmax()).sum() <= np.log(r) ** 2
            for r in rounds
        ]
        for trace in map(watch, range(runs))
    ]
    assert found.probability.tolist() == np.mean(neglected, axis=0).tolist()
    assert 0 < found.probability[-1] < 1


def test_undersampling_needs_rounds():
    with pytest.raises(ValueError, match="plays in rounds"):
        jb.undersampling(jb.policies.imed("gaussian"), ARMS, rounds=[5], runs=2)
