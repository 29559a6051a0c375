"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxbandits.data import load_dataset, read_rewards
from jaxbandits.errors import InputError

HERE = Path(__file__).parent
LONG = "day,yield\n057,1098.5\nSão João,0\n057,2727\nSão João,312.75\n"
WIDE = "057,São João\n1098.5,0\n2727,312.75\n"
CLEAN = {"057": [1098.5, 2727], "São João": [0, 312.75]}


def contents(table):
    return dict(zip(table.labels, (sample.tolist() for sample in table.samples), strict=True))


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "yields.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_rewards(path, **options)

    return read


SAVED_AS = {
    "clean": lambda text: text,
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: "Maize trial\n" + text,
    "padded title": lambda text: "Maize trial,\n,\n" + text,
    "title with commas": lambda text: "Maize, Florida, 2020\n\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n , \n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "spaces": lambda text: text.replace(",", " , ").replace("o J", "o\u00a0J", 1),
    "decomposed accents": lambda text: text.replace("ã", "a\u0303", 1),
    "thousands": lambda text: text.replace("1098.5", '"1,098.5"').replace("2727", '"2,727"'),
}


@pytest.mark.parametrize("clean", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_saved_form_gives_the_clean_result(read, clean, form):
    assert contents(read(SAVED_AS[form](clean))) == CLEAN


@pytest.mark.parametrize(
    ("text", "options", "expected", "note"),
    [
        ("a,r\n057,\n057,0\nb,\n", {}, {"057": [0], "b": []}, "2 cells left blank, first in row 2"),
        ("a,r\nNA,1\nNone,-99\n", {}, {"NA": [1], "None": [-99]}, "kept -99"),
        ("a,r\n057,1\n072,2\n9,x\n", {"select": [72, 57]}, {"072": [2], "057": [1]}, ""),
        ("a,r\nb,1\nB,2\n", {"select": ["B", "b"]}, {"B": [2], "b": [1]}, ""),
        ("x,A,R\n1,b,2\n", {"arm_column": "a", "reward_column": "r"}, {"b": [2]}, ""),
        ("yield,variety\n1,b\n", {}, {"b": [1]}, ""),
        ("year,day,yield\n2001,57,1\n2002,57,2\n", {}, {"57": [1, 2]}, "rewards from 'yield'"),
        ("Year,a,b\n2001,5,3\n2002,1,4\n", {}, {"a": [5, 1], "b": [3, 4]}, "'Year') is skipped"),
        ("site,a,b\nx,5,3\n", {"select": ["b"]}, {"b": [3]}, ""),
        (
            "57,72,87\n900,0,800\n700,600,500\n",
            {"select": [72, 87]},
            {"72": [0, 600], "87": [800, 500]},
            "",
        ),
        ("a,r\nMin till,1\nb,2\n", {"select": ["Min till"]}, {"Min till": [1]}, ""),
        ("a,r\nSummer,1\nMaxim,2\n", {}, {"Summer": [1], "Maxim": [2]}, ""),
        ("arm,yield,notes\nb,0,total loss\n", {}, {"b": [0]}, ""),
        ("0,1\n0,1\n1,0\n", {"layout": "wide"}, {"0": [0, 1], "1": [1, 0]}, ""),
        ("2018,2019\n5,3\n", {"layout": "wide"}, {"2018": [5], "2019": [3]}, ""),
        ("a;r\nb;1.234\n", {"decimal": ","}, {"b": [1234]}, ""),
        ("a;r\nb;1,234\nb;0,5\n", {}, {"b": [1.234, 0.5]}, ""),
        ("a,r\nb,1.234\n", {}, {"b": [1.234]}, "'1.234' is read as 1.234"),
    ],
)
def test_what_is_read_and_noted(read, text, options, expected, note):
    table = read(text, **options)
    assert list(contents(table).items()) == list(expected.items())
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Title\n\n" + LONG, {"bound": 2000}, "row 6: the reward 2727 of arm '057' is above"),
        (LONG, {"bound": [3000, 300]}, "row 5: the reward 312.75"),
        *[
            (LONG.replace("2727", cell), {}, f"row 4, column 'yield': {cell!r}")
            for cell in ["lost", "inf", "NaN", "1e999", "1_000", "27 kg", "1-2"]
        ],
        (LONG, {"reward_column": "yeild"}, "no column 'yeild'. Did you mean 'yield'?"),
        (LONG, {"select": [58]}, "select names '58'"),
        (LONG, {"select": [57, "057"]}, "twice"),
        (LONG + "57,1\n", {"select": [57]}, "'057' (row 2) and '57' (row 6) differ only"),
        (LONG + "são joão,1\n", {}, "differ only in letter case"),
        (LONG + "Total,4138.25\n", {}, "row 6 ('Total')"),
        (LONG + ",5\n", {}, "row 6 has no label"),
        (LONG + "057\n", {}, "row 6 has 1 cell"),
        (LONG + '"057,1\n057,2\n', {}, "row 6 cannot be split"),
        (LONG.replace(".", ","), {}, "row 2 has 3 cells"),
        (LONG.partition("\n")[2], {}, "header seems to be missing"),
        (LONG.encode("cp1252"), {}, "row 3 is not UTF-8"),
        ("5,9,7\n6,8,3\n9,5,6\n", {}, "header seems to be missing"),
        ('a,r\nb,"1,234"\n', {}, "row 2, column 'r': '1,234' can have"),
        ("a;r\nb;1.234\n", {}, "'1.234' can have"),
        ("a;r\nb;1.5\nb;2,5\n", {}, "row 3, column 'r': '2,5' does not fit"),
        ("a,b\n57,3000\n72,3100\n", {}, "cannot tell the layout"),
        ("a,b,a\n1,2,3\n", {}, "'a' (column 1) and 'a' (column 3) have the same name"),
        ("a,r,r\nb,2,3\n", {"arm_column": "a", "reward_column": "r"}, "columns 2 and 3"),
        ("a,b\n1,5\n7,2\n8,7\n", {}, "row 4 holds the totals"),
        ("year,a,b\n2001,1,5\nMean,1,5\n", {}, "row 3 holds the totals"),
        ("t,a,b\n2001,1,5\n2002,7,2\n2003,4,4\n", {}, "column 1 ('t') seems to count"),
        (LONG + "057 Total,3825.5\n", {}, "row 6 ('057 Total')"),
        ("year,a,b\n2001,1,5\nMean yield,1,5\nSD,0,0\n", {}, "row 3 holds the totals"),
        ("year,arm,yield\n2001,a,1\nTotal,a,1\n", {"select": ["a"]}, "row 3 holds the totals"),
        ("year,arm,yield\n2001,a,1\nAll,a,1\n", {}, "row 3 has 'All' among the numbers"),
        ("year,a,b,Mean yield\n2001,1,5,3\n", {}, "cannot tell the layout"),
        ("year,a,b,Max\n2001,1,5,5\n", {}, "column 4 ('Max')"),
        ("year,57,72\n2001,900,800\n\nyear,57,72\n2002,700,950\n", {}, "row 4 repeats the header"),
        ("57,72\n900,800\n57,72\n", {"layout": "wide"}, "row 3 repeats the header"),
        ("year,a,b\nDOY,57,72\n2001,900,800\n", {}, "row 2 has 'DOY' among the numbers"),
        ("year,a,b\n,57,72\n2001,9,8\n2002,7,6\n2003,5,9\n", {}, "row 2 seems to be a second"),
        ("a,b,c\n1,2,3\n90,80,70\n75,60,95\n50,99,65\n", {}, "row 2 seems to be a second"),
        ("planting_day,2018,2019\n57,900,800\n72,700,950\n", {}, "each row may be an arm"),
        ("date,rep1,rep2\n1 Mar,900,800\n1 Apr,700,950\n", {}, "each row may be an arm"),
        ("planting_day,north,south\n57,900,800\n72,700,950\n", {}, "each row may be an arm"),
        ("harvest_date,hybrid,yield\n2020-09-01,A,9\n", {}, "both 'harvest_date' and 'hybrid'"),
        ("density,t_ha\n4.5,5.5\n6.5,2.3\n8.5,2.1\n", {}, "cannot tell the layout"),
        ("Years,a,b\n2010,1,5\n2011,7,2\n2014,4,4\n", {}, "column 1 ('Years') seems to count"),
        ("", {}, "the file is empty"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=r"yields\.csv: .*" + re.escape(message)):
        read(text, **options)


def test_a_workbook_needs_its_sheet_named_and_keeps_its_row_numbers(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "yields.xlsx"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [[], ["Trial"], ["day", "yield"], ["057", 1.234], [72, "2,5"], [72, None]]:
        sheet.append([None, *row])
    book.save(path)
    with pytest.raises(InputError, match=r"several sheets.*'Sheet', 'Data'"):
        read_rewards(path)
    assert contents(read_rewards(path, sheet="data")) == {"057": [1.234], "72": [2.5]}
    with pytest.raises(InputError, match=r"row 5: the reward 2\.5"):
        read_rewards(path, sheet=2, bound=2)
    path.write_text(LONG)
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_rewards(path)


@pytest.mark.parametrize(("name", "first_row"), [("Summary.OUT", 5), ("summary.csv", 2)])
def test_dssat_summaries(read, name, first_row):
    expected = {}
    for row in csv.DictReader((HERE / "summary.csv").read_text().splitlines()):
        expected.setdefault(row["TNAM"].strip(), []).append(float(row["HWAM"]))
    table = read_rewards(HERE / name)
    assert contents(table) == expected
    assert (np.concatenate(table.samples) == 0).sum() == 3

    text = (HERE / name).read_text()
    edited = read(text.replace("1646", " -99", 1).replace("DOY 072", "DOY 057"))
    assert edited.labels[:2] == ("PLANTING DOY 057 (UFGA8201 1)", "PLANTING DOY 057 (UFGA8201 2)")
    assert [len(sample) for sample in edited.samples] == [24, 25, 25, 25]
    assert f"missing value, first in row {first_row}." in edited.notes[-1]
    with pytest.raises(InputError, match=f"row {first_row + 99} "):
        read(text[:-100])


def test_dssat_dates_are_not_arms():
    with pytest.raises(InputError, match=r"'PDAT' changes from season to season.*TNAM"):
        read_rewards(HERE / "Summary.OUT", arm_column="PDAT")


def test_the_maize_data_agree_with_their_provenance():
    table = load_dataset("maize")
    assert [len(sample) for sample in table.samples] == [20000] * 4 + [5000] * 3
    assert table.arms().mean().round().tolist() == [3036, 3280, 3630, 3579, 3698, 3858, 4130]
    assert (np.concatenate(table.samples) == 0).sum() == 2476


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(
        st.tuples(st.sampled_from(["007", "NA", "a;b", 'c,"d"']), st.floats(-1e15, 1e15)),
        min_size=1,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_written_rewards_come_back_exactly(tmp_path_factory, rows, separator, decimal):
    path, expected = tmp_path_factory.getbasetemp() / "written.csv", {}
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["arm", "reward"])
        for label, reward in rows:
            writer.writerow([label, repr(reward).replace(".", decimal)])
            expected.setdefault(label, []).append(reward)
    assert contents(read_rewards(path, decimal=decimal)) == expected
