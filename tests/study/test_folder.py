import json

import numpy as np
import pytest

import jaxbandits as jb
from jaxbandits.errors import InputError
from jaxbandits.study import open_folder, plan_study

rng = np.random.default_rng(0)
RESULT = jb.Result(
    t=np.array([10, 50, 100]),
    regret=rng.random((8, 3)).cumsum(axis=1),
    pulls=rng.multinomial(100, [0.2, 0.8], size=8),
    gaps=np.tile([0.5, 0.0], (8, 1)),
)


@pytest.fixture
def plan(study):
    return plan_study(study())


@pytest.fixture
def out(tmp_path, plan):
    """A folder in which the second policy has finished."""
    path = tmp_path / "results" / "first"
    with open_folder(path, plan) as folder:
        folder.save("TS", RESULT, seconds=1.5)
    return path


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def refusal(path, plan):
    """The message that `path` is refused with, having checked that it was left alone."""
    before = contents(path)
    with pytest.raises(InputError) as error, open_folder(path, plan):
        pass
    assert contents(path) == before
    return str(error.value)


def test_the_same_study_finds_its_finished_policies(out, plan):
    with open_folder(out, plan) as folder:
        assert folder.load("rb-sda") is None
        loaded = folder.load("TS")
    for name in ("t", "regret", "pulls", "gaps"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(RESULT, name), strict=True)


def test_the_manifest_leads_to_arrays_that_need_no_pickle(out, plan):
    manifest = json.loads((out / "manifest.json").read_bytes())
    assert manifest["format_version"] == 1
    assert manifest["study"] == plan.resolved_study()
    finished = manifest["results"]["TS"]
    assert finished["chunk_size"] == plan.simulations["TS"].chunk_size
    assert (finished["seconds"], finished["device"]) == (1.5, plan.device)
    assert finished["versions"]["jaxbandits"] == jb.__version__
    with np.load(out / finished["file"], allow_pickle=False) as arrays:
        np.testing.assert_array_equal(arrays["regret"], RESULT.regret)


@pytest.mark.parametrize("kept_bytes", [0, 3, 500])
def test_a_truncated_result_counts_as_unfinished(out, plan, kept_bytes):
    file = out / "policy-2.npz"
    file.write_bytes(file.read_bytes()[:kept_bytes])
    with open_folder(out, plan) as folder:
        assert folder.load("TS") is None


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("runs = 8", "runs = 9\nseed = 1", "runs is 8 there and 9 here; seed is 0 there and 1"),
        ("0.7", "0.75", "arms, means #2 is 0.7 there and 0.75 here"),
        ("[10, 50]", "[10]", "the number of checkpoints is 3 there and 2 here"),
        ('"rb-sda"', '"lb-sda"', "policies #1, name is 'rb-sda' there and 'lb-sda' here"),
        ('"rb-sda"', '"rb-sda"\nforced_exploration = true', "forced_exploration is False there"),
    ],
)
def test_a_different_study_is_refused_by_its_difference(out, study, old, new, difference):
    assert difference in refusal(out, plan_study(study(old, new)))


@pytest.mark.parametrize(
    ("key", "value"), [("stream_version", -1), ("format_version", 2), ("precision", "float16")]
)
def test_results_of_other_numerics_are_not_mixed_in(out, plan, key, value):
    manifest = out / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {key: value}))
    assert f"{key} is {value!r} there" in refusal(out, plan)


def test_a_study_that_left_no_results_does_not_hold_the_folder(tmp_path, plan, study):
    with open_folder(tmp_path, plan):
        pass
    with open_folder(tmp_path, plan_study(study().overridden(runs=3))) as folder:
        assert folder.manifest.study["runs"] == 3


@pytest.mark.parametrize("name", ["summary.csv", "regret.png", "policy-1.npz", "manifest.json"])
def test_foreign_files_are_not_overwritten(tmp_path, plan, name):
    (tmp_path / name).write_text('{"mine": true}')
    assert name in refusal(tmp_path, plan)


def test_a_folder_in_use_is_refused_until_it_is_released(out, plan):
    with open_folder(out, plan):
        assert "another process" in refusal(out, plan)
    with open_folder(out, plan) as folder:
        assert folder.load("TS") is not None


def test_an_interrupted_write_changes_nothing(out, plan):
    def write_half(folder):
        with folder.writing("policy-2.npz") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with open_folder(out, plan) as folder:
        before = contents(out)
        with pytest.raises(KeyboardInterrupt):
            write_half(folder)
        assert contents(out) == before
