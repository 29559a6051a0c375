"""Small files that are easily misread, through the command line, with their right answers."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from jaxbandits.cli import app

NAMED = "--arm-column variety --reward-column yield"
FRENCH = {"Précoce": 5.4, "Tardive": 4.55}


@pytest.fixture(autouse=True)
def among_the_cases(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "cases")


def run(arguments):
    return CliRunner().invoke(app, shlex.split(arguments), catch_exceptions=False)


def advice(arguments):
    done = run(f"recommend {arguments} --alpha 1 --json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("arguments", "means"),
    [
        ("unbalanced.csv", {"old": 5600, "check": 5900, "new": 6400}),
        ("missing_code.csv --missing -9999", {"A": 15700 / 3, "B": 4325}),
        ("missing_NA.csv", {"A": 15700 / 3, "B": 4325}),
        (f"site_SE.csv {NAMED}", {"A": 4650, "B": 4300}),
        (f"season_mixed.csv {NAMED}", {"A": 14300 / 3, "B": 4400}),
        ("units_row.csv", {"A": 5.4, "B": 4.55}),
        ("merged.xlsx", {"A": 5300, "B": 4400}),
        ("true_false.csv", {"A": 2 / 3, "B": 1 / 3}),
        ("cp1252.csv", FRENCH),
        ("utf16.txt", FRENCH),
        ("latin1-Summary.OUT", {"IRRIGAÇÃO": 900, "SEQUEIRO": 800}),
        ("rows_are_arms.csv", {"A": 14.9 / 3, "B": 13.1 / 3}),
        ("rotation-Summary.OUT", {"LOW N": 5001, "HIGH N": 6001}),
        (
            "factorial.csv --arm-column variety --arm-column N",
            {"A / 0": 3000, "A / 120": 6500, "B / 0": 4200, "B / 120": 5600},
        ),
    ],
)
def test_the_means(arguments, means):
    found = advice(arguments)
    assert {arm["arm"]: arm["mean"] for arm in found["arms"]} == pytest.approx(means)
    assert found["best"] == max(means, key=means.get)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("paired.csv", "the arms are the columns 'new', 'old'"),
        ("wide_covariate.csv", "the arms are the columns 'rainfall', 'early', 'late'"),
        ("long_as_wide.csv", "--arm-column plot --reward-column grain"),
        ("dose_response.csv", "--arm-column rate --reward-column gain"),
        ("factorial.csv", "--arm-column variety --arm-column N"),
        ("date_with_year.csv", "no arm occurs in two seasons"),
        ("missing_code.csv", "--missing -9999"),
        ("mean_row_long.csv", "row 8 has no season"),
    ],
)
def test_a_question_shows_commands_that_work(name, cause):
    asked = run(f"recommend {name} --alpha 1")
    assert (asked.exit_code, asked.stdout) == (2, "")
    assert cause in asked.stderr
    commands = asked.stderr.split("\n  jaxbandits ")[1:]
    assert {run(command.splitlines()[0]).exit_code for command in commands} == {0}


def test_twelve_wins_in_twelve_years_are_no_chance():
    found = advice("paired.csv --layout wide --control old --bound 10000 --draws 500")
    new = found["arms"][0]
    assert (found["best"], found["rivals"], new["share"]) == ("new", [], 1)
    assert (new["seasons_won"], new["seasons_met"]) == (12, 12)
    assert 400 < new["gain_interval"][0] < new["gain"] == pytest.approx(420)


def test_the_first_line_gives_the_direction():
    command = "recommend lower_better.csv --alpha 1 --bound 100 --draws 500"
    assert run(command).stdout.startswith("Higher is better. Best-supported arm: untreated.")
    lowest = run(f"{command} --minimize").stdout
    assert lowest.startswith("Lower is better. Best-supported arm: fungicide.")


def test_close_means_get_their_digits():
    text = run("recommend units_header.csv --alpha 1 --bound 10000 --draws 500").stdout
    assert [row.split()[2] for row in text.splitlines()[3:5]] == ["5.40", "4.55"]


@pytest.mark.parametrize(
    ("name", "cell"), [("stray-xfd4000.xlsx", "XFD4000"), ("stray.ods", "WQK4003")]
)
def test_a_stray_cell_is_named_before_the_sheet_is_loaded(name, cell):
    refused = run(f"recommend {name} --alpha 1")
    assert refused.exit_code == 2
    assert f"as far as {cell}." in refused.stderr
