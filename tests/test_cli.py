import csv
import errno
import os
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import jaxbandits as jb
from jaxbandits.cli import app
from jaxbandits.registry import ARMS, OBJECTIVES, POLICIES
from jaxbandits.study.examples import example_text

STUDY = """\
horizon = 1000
runs = 500
checkpoints = [10, 1000]

[arms]
family = "bernoulli"
means = { uniform = [0, 1], arms = 3 }

[[policies]]
name = "lb-sda"
label = "../[bold]x"

[[policies]]
name = "imed"
family = "bernoulli"
"""
RUN = "run study.toml --out out --runs 16 --horizon 60 --seed 3"


def jaxbandits(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_a_folder_with_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(STUDY)


def test_run_reports_what_simulate_computes():
    done = jaxbandits(RUN)
    assert done.exit_code == 0
    expected = jb.simulate(
        jb.policies.lb_sda(),
        jb.arms.Bernoulli(means=jb.arms.RandomUniform(0, 1, arms=3)),
        horizon=60,
        runs=16,
        seed=3,
        checkpoints=[10, 60],
    )
    with np.load("out/policy-1.npz") as arrays:
        np.testing.assert_array_equal(arrays["regret"], expected.regret)
    rows = list(csv.DictReader(Path("out/summary.csv").read_text().splitlines()))
    assert [(row["policy"], row["t"]) for row in rows] == [
        (label, t) for label in ("../[bold]x", "imed") for t in ("10", "60")
    ]
    assert [float(row["mean"]) for row in rows[:2]] == expected.mean.tolist()
    assert Path("out/regret.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(path.name for path in Path().iterdir()) == ["out", "study.toml"]

    assert done.stdout.startswith("Mean regret ± standard error over 16 runs")
    assert "../[bold]x" in done.stdout
    assert "runs = 16, horizon = 60, on " in done.stderr


def test_an_interrupted_study_goes_on_from_its_finished_policies(monkeypatch):
    unbroken = jaxbandits(RUN.replace("--out out", "--out unbroken"))
    run, started = jb.Simulation.run, []

    def interrupt_the_second(simulation, progress):
        started.append(simulation)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run(simulation, progress)

    monkeypatch.setattr(jb.Simulation, "run", interrupt_the_second)
    assert jaxbandits(RUN).exit_code == 130
    resumed = jaxbandits(RUN)
    assert len(started) == 3
    assert "x: reused" in resumed.stderr
    assert resumed.stdout == unbroken.stdout
    assert Path("out/summary.csv").read_bytes() == Path("unbroken/summary.csv").read_bytes()


def test_an_override_makes_a_different_study():
    jaxbandits(RUN)
    summary = Path("out/summary.csv").read_bytes()
    refused = jaxbandits(RUN.replace("--seed 3", "--seed 4"))
    assert refused.exit_code == 2
    assert "seed is 3 there and 4 here" in refused.stderr
    assert Path("out/summary.csv").read_bytes() == summary


def test_a_full_disk_is_a_message(monkeypatch):
    def fail(*args, **keywords):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "savez", fail)
    failed = jaxbandits(RUN)
    assert failed.exit_code == 1
    assert os.strerror(errno.ENOSPC) in failed.stderr
    assert not list(Path("out").glob("*npz*"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run absent.toml --out out", "absent.toml: cannot read"),
        ("run . --out out", ".: cannot read"),
        ("run typo.toml --out out", "typo.toml: policies #2 (imde): "),
        ("run study.toml --out study.toml", "study.toml: cannot use this as the output folder"),
        ("run study.toml --out study.toml/out", "cannot use this as the output folder"),
        ("run study.toml", "--out"),
        ("run study.toml --out out --runs 0", "--runs"),
        ("run study.toml --out out --horizon -1", "--horizon"),
        ("run study.toml --out out --seed x", "--seed"),
        (f"run study.toml --out out --seed {10**30}", "seed"),
        ("run study.toml --out out --chunk-size 0", "--chunk-size"),
        ("example random-gausian", "Did you mean 'random-gaussian'?"),
    ],
)
def test_bad_input_exits_with_one_message_and_writes_nothing(command, message):
    Path("typo.toml").write_text(STUDY.replace("imed", "imde"))
    refused = jaxbandits(command)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert refused.stderr.count("Error: ") == 1
    assert message in refused.stderr
    assert not Path("out").exists()


def test_example_prints_the_file_as_it_is():
    assert jaxbandits("example").stdout == example_text("quick")
    assert jaxbandits("example random-gaussian").stdout == example_text("random-gaussian")


def test_list_shows_every_name_with_its_defaults():
    lines = jaxbandits("list").stdout.splitlines()
    assert {*POLICIES, *ARMS, *OBJECTIVES} <= {line.split()[0] for line in lines if line.strip()}
    assert "  ssmc  forced_exploration = true" in lines


def test_output_survives_an_encoding_without_greek():
    listed = CliRunner(charset="ascii").invoke(app, ["list"], catch_exceptions=False)
    assert listed.exit_code == 0
    assert "rb-sda" in listed.stdout


def test_version():
    assert jaxbandits("--version").stdout == f"jaxbandits {jb.__version__}\n"
