"""A question offers the reading that was meant, and only commands that work."""

import json
import shlex
from itertools import pairwise

import pytest
from typer.testing import CliRunner

from jaxbandits.cli import app

# Side by side, new leads by 1. The plain average favours old, which had more of the good soil.
UNBALANCED = "{},variety,yield\nx,old,9\nx,old,9\nx,old,9\nx,new,10\ny,old,2\ny,new,3\ny,new,3\n"


@pytest.fixture
def ask(tmp_path):
    def ask(text, options=""):
        """The message, and the advice that each meaning's command gives."""
        path = tmp_path / "trial.csv"
        path.write_text(text)
        asked = CliRunner().invoke(app, ["recommend", str(path), *f"--alpha 1 {options}".split()])
        assert asked.exit_code == 2
        lines, advice = asked.stderr.splitlines(), {}
        for meaning, command in pairwise(lines):
            if command.startswith("  jaxbandits"):
                done = CliRunner().invoke(app, [*shlex.split(command)[1:], "--json"])
                assert done.exit_code == 0, done.stderr
                advice[meaning.removesuffix(":")] = json.loads(done.stdout)
        return asked.stderr, advice

    return ask


def means(advice):
    return {arm["arm"]: arm["mean"] for arm in advice["arms"]}


@pytest.mark.parametrize("role", ["season", "site"])
@pytest.mark.parametrize("column", ["trial", "Field", "harvest date"])
def test_a_column_of_another_name_is_offered_as_the_environment(ask, column, role):
    advice = ask(UNBALANCED.format(column))[1]
    within = advice[f"If {column!r} holds the {role}s, and 'variety' the arms"]
    assert (within["unit"], means(within)) == (role, pytest.approx({"old": 5.5, "new": 6.5}))


def test_an_arm_named_like_a_statistic_can_be_kept(ask):
    advice = ask("tillage,yield\nCT,4\nSD,5\n")[1]
    assert means(advice["If all are arms"]) == {"CT": 4, "SD": 5}


def test_replicates_side_by_side_are_offered_within_years(ask):
    advice = ask("year,gen,I,II,Mean\n2001,a,1,3,2\n2001,b,4,6,5\n2002,a,3,5,4\n2002,b,6,8,7\n")[1]
    found = advice["If each row is an arm, with rewards under 'I', 'II'"]
    assert means(found) == pytest.approx({"a": 3, "b": 6})


@pytest.mark.parametrize(
    "text",
    [
        "year,gen,yield\n2001,a,1\n,b,2\n2002,a,3\n,b,4\n",
        "gen,year,yield\na,2001,1\n,2002,2\nb,2001,3\n,2002,4\n",
    ],
)
def test_rows_under_a_label_typed_once_are_not_offered_for_skipping(ask, text):
    message = ask(text)[0]
    assert "in every row" in message
    assert "--skip-row" not in message


@pytest.mark.parametrize(
    ("text", "options", "fault"),
    [
        ("a,b\n1,5\n2,4x\n3,6\n", "", "row 3, column 'b': '4x'"),
        ("arm,yield\na,5\na,-99\nb,6\n", "--bound 5", "row 4: the reward 6"),
        ("year,a,b\n2001,1,2\n2002,3,5\n", "--control c", "--control names 'c'"),
        ("year,a,b\n2001,1,2\n2002,3,5\n", "--fields 9", "--fields needs"),
        ("year,a,b\n2001,1,2\n,3,5\n", "", "row 3 has no season"),
    ],
)
def test_where_no_command_works_the_further_fault_is_named(ask, text, options, fault):
    message, advice = ask(text, options)
    assert not advice
    assert f"put right first: {fault}" in message


def test_only_readings_that_have_the_control_are_offered(ask):
    advice = ask(UNBALANCED.format("trial"), "--control old")[1]
    assert [list(means(own)) for own in advice.values()] == [["old", "new"]] * 3
