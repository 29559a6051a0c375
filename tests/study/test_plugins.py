from pathlib import Path

import pytest
from typer.testing import CliRunner

from jaxbandits.cli import app

PLUGIN = """\
from jaxbandits.extend import IndexPolicy, register_policy

@register_policy
class Contrarian(IndexPolicy):
    sign: float = 1.0

    def index(self, tally, t, rng):
        return self.sign * tally.means
"""
STUDY = """\
horizon = 10
runs = 2
arms = { family = "bernoulli", means = [0, 1] }
policies = [{ name = "contrarian", sign = -1.0 }]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, own_registries):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(PLUGIN)
    Path("study.toml").write_text(STUDY)


def run(*options):
    return CliRunner().invoke(app, ["run", "study.toml", "--out", "out", *options])


def test_a_study_alone_imports_nothing():
    assert "Unknown policy 'contrarian'" in run().stderr


def test_a_plugins_policy_runs_and_an_edit_is_another_study():
    assert run("--plugin", "mine.py").exit_code == 0
    assert "contrarian,10,2,9.0,0.0,0.0" in Path("out/summary.csv").read_text()
    Path("mine.py").write_text(PLUGIN.replace("self.sign", "-self.sign"))
    assert "different study: plugins, mine.py" in run("--plugin", "mine.py").stderr


def test_a_plugin_can_join_a_study_but_not_leave_its_cells():
    Path("study.toml").write_text(STUDY.replace('"contrarian", sign = -1.0', '"ucb"'))
    assert run().exit_code == 0
    Path("study.toml").write_text(STUDY.replace("[{", '[{ name = "ucb" }, {'))
    assert "ucb: reused" in run("--plugin", "mine.py").stderr
    Path("other.py").write_text("")
    assert "plugins, mine.py is " in run("--plugin", "other.py").stderr


def test_a_fault_in_a_plugin_is_located():
    Path("mine.py").write_text("x = 1\ny = z\n")
    done = run("--plugin", "mine.py")
    assert done.exit_code == 2
    assert "mine.py, line 2: NameError" in done.stderr
