import csv
import math

import numpy as np
import pytest

from jaxbandits.report import summary_csv


def rows(results):
    return list(csv.DictReader(summary_csv(results).splitlines()))


def test_numbers_read_back_exactly(result):
    saved = result(np.random.default_rng(0).random((5, 3)))
    read = rows({"A": saved})
    assert [(row["policy"], row["t"], row["runs"]) for row in read] == [
        ("A", t, "5") for t in ("1000", "2000", "3000")
    ]
    for column in ("mean", "sd", "stderr"):
        assert [float(row[column]) for row in read] == getattr(saved, column).tolist()


def test_one_run_has_no_spread(result):
    (row,) = rows({"A": result([[2.5]])})
    assert float(row["mean"]) == 2.5
    assert math.isnan(float(row["stderr"]))


def test_labels_are_kept_as_typed(result, awkward_labels):
    read = rows(dict.fromkeys(awkward_labels, result([[1], [2]])))
    assert [row["policy"] for row in read] == awkward_labels


@pytest.mark.parametrize("label", ["=1+1", "+1", "-x", "@SUM(A1)", " =1"])
def test_a_label_is_never_a_formula(result, label):
    (row,) = rows({label: result([[1], [2]])})
    assert row["policy"] == f"'{label}"


def test_each_swept_key_is_a_column(result):
    swept = {"A": {"policy.c": -0.5, "arms.means": [1, 2]}, "B": {"arms.file": "=x"}}
    lines = summary_csv(dict.fromkeys("AB", result([[1], [2]])), swept).splitlines()
    assert [row[6:] for row in csv.reader(lines)] == [
        ["policy.c", "arms.means", "arms.file"],
        ["-0.5", "[1, 2]", ""],
        ["", "", "'=x"],
    ]
