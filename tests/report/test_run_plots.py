import dataclasses

import numpy as np
import pytest

import jaxbandits as jb
from jaxbandits.report import (
    plot_final_regret,
    plot_pull_shares,
    plot_regret,
    plot_stopping_times,
    plot_sweep,
)
from jaxbandits.study import Summary


def test_quantiles_are_those_of_the_runs(result):
    drawn = result(np.arange(101)[:, None] * [1, 2])
    ax = plot_regret({"A": drawn}, band="quantiles")
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {10, 90, 20, 180}
    assert "quantiles" in ax.get_legend().get_texts()[-1].get_text()
    (box,) = plot_final_regret({"A": drawn}).patches
    assert (box.get_x(), box.get_width()) == (50, 100)
    with pytest.raises(jb.InputError, match="needs each run"):
        plot_regret({"A": Summary.of(drawn)}, band="quantiles")
    with pytest.raises(jb.InputError, match=r"band .* 'sd'"):
        plot_regret({"A": drawn}, band="sd")


def test_shares_are_ranked_by_gap_only_if_problems_are_random(result):
    fixed = dataclasses.replace(result([[1], [1]]), pulls=np.array([[100, 900], [700, 300]]))
    random = dataclasses.replace(fixed, gaps=np.array([[0.5, 0], [0, 0.2]]))
    for own, shares in [(fixed, [0.4, 0.6]), (Summary.of(fixed), [0.4, 0.6]), (random, [0.8, 0.2])]:
        ax = plot_pull_shares({"A": own})
        assert list(ax.lines[0].get_ydata()) == pytest.approx(shares)
        assert ("ranked" in ax.get_xlabel()) == (own is random)
    with pytest.raises(jb.InputError, match="need each run"):
        plot_pull_shares({"A": Summary.of(random)})


def test_runs_that_did_not_stop_keep_the_curve_down(timed):
    ax = plot_stopping_times({"A": timed(np.array([300, np.inf, 100, np.inf]))})
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [100, 0.25], [300, 0.5], [1000, 0.5]]
    assert ax.get_legend().get_texts()[0].get_text() == "A (2 did not stop)"


def test_a_sweep_joins_cells_that_differ_in_one_value(result):
    swept = {f"{c}{d}": {"c": c, "d": d} for c in (100, 1, 10) for d in ("x", "$y")}
    results = {label: result([[own["c"] + len(own["d"])]]) for label, own in swept.items()}
    ax = plot_sweep(results | {"other": result([[7]])}, parameter="c", swept=swept)
    assert ax.lines[1].get_xydata().tolist() == [[1, 3], [10, 12], [100, 102]]
    assert list(ax.lines[2].get_ydata()) == [7, 7]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["d=x", "d=$y", "other"]
    assert ax.get_xscale() == "log"
    by_word = plot_sweep(results, parameter="d", swept=swept)
    assert [text.get_text() for text in by_word.get_xticklabels()] == ["x", "$y"]
    with pytest.raises(jb.InputError, match="parameter must name"):
        plot_sweep(results, swept=swept)
    with pytest.raises(jb.InputError, match="nothing was swept"):
        plot_sweep(results)


def test_two_policies_never_share_one_line_of_a_sweep(result):
    swept = {f"{name} {gap}": {"gap": gap} for name in ("ucb", "ts") for gap in (0.1, 0.2)}
    results = {label: result([[len(label)]]) for label in swept}
    with pytest.raises(jb.InputError, match=r"'ucb 0\.1' and 'ts 0\.1' both have gap = 0\.1"):
        plot_sweep(results, swept=swept)
    named = {label: own | {"policy": label.split()[0]} for label, own in swept.items()}
    lines = plot_sweep(results, swept=named, parameter="gap").lines
    assert [list(line.get_ydata()) for line in lines] == [[7, 7], [6, 6]]
