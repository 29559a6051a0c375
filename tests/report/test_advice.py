import io
import json

import numpy as np
from matplotlib.figure import Figure

from jaxbandits.advice import recommend
from jaxbandits.report.advice import recommendation_json, recommendation_text
from jaxbandits.report.advice_plots import (
    plot_best_by_alpha,
    plot_distributions,
    recommendation_figure,
)

SAFE, RISKY = r"$\x$", "_[bold]x"
REWARDS = {SAFE: np.full(200, 4.0), RISKY: np.linspace(0, 10, 2_000)}
OPTIONS = {"alpha": 0.2, "bound": 10, "draws": 100}


def test_the_text_has_a_row_for_each_arm_as_it_is_named():
    advice = recommend(REWARDS, untried=["new"], fields=10, max_share=0.6, **OPTIONS)
    text = recommendation_text(advice)
    rows = {row.split()[0]: row.split()[1:] for row in text.split("\n\n")[1].splitlines()}
    assert text.startswith(f"Best-supported arm: {SAFE}. Its CVaR is clearly above")
    assert rows["new"] == ["0", "-", "-", "-", "-", "100.0%", "60.0%", "6"]
    assert rows[RISKY][:2] == ["2,000", "5.00"]
    assert "at most 5 percentage points" in " ".join(text.split())


def test_without_any_data_there_is_still_a_report():
    advice = recommend({}, untried=["a", "b"], **OPTIONS)
    document = json.loads(recommendation_json(advice))
    assert (document["best"], document["arms"][0]["cvar"]) == (None, None)
    assert recommendation_text(advice).startswith("No arm has data")
    assert len(recommendation_figure(advice).axes) == 2


def test_plots_show_the_data_and_keep_labels_as_text():
    advice = recommend(REWARDS, **OPTIONS)
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert plot_distributions(advice, left) is left
    assert plot_best_by_alpha(advice, right) is right
    values, fractions = left.lines[1].get_data()
    np.testing.assert_allclose(values, 10 * fractions, atol=0.01)
    alphas, cvars = right.lines[1].get_data()
    np.testing.assert_allclose(cvars, 5 * alphas, atol=0.01)
    assert [text.get_text() for text in right.texts][-2:] == [SAFE, RISKY]
    assert [text.get_text() for text in right.get_legend().get_texts()][:2] == [SAFE, RISKY]
    figure.savefig(io.BytesIO(), dpi=30)
