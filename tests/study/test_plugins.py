import sys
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
OBJECTIVE = """
import numpy as np
from jaxbandits.extend import Figure, Objective, register_objective

@register_objective
class Counting(Objective):
    unused: float = np.float32(1)

    def values(self, arms):
        return arms.mean()

    @staticmethod
    def summarise(measures, pulls, gaps):
        return {"first arm": Figure(pulls[:, 0].mean(), 0.0)}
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


def test_an_edit_to_a_module_that_the_plugin_imports_is_another_study(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("mine.py").write_text(f"import my_constants\n{PLUGIN}")
    for text, status in [("C = 1", 0), ("C = 20", 2)]:
        Path("my_constants.py").write_text(text)
        done = run("--plugin", "mine.py")
        del sys.modules["my_constants"]
        assert done.exit_code == status
    assert "module my_constants" in done.stderr


def test_an_objectives_own_figures_are_saved_and_need_each_run():
    Path("mine.py").write_text(PLUGIN + OBJECTIVE)
    Path("study.toml").write_text(f'{STUDY}objective = {{ name = "counting" }}')
    assert "needs each run" in run("--plugin", "mine.py", "--summary-only").stderr
    assert "first arm" in run("--plugin", "mine.py").stdout
    assert "contrarian,first arm,9.0,0.0" in Path("out/measures.csv").read_text()
