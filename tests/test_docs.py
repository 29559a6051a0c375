"""The Python examples of the manual run as written, each page in one namespace."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


@pytest.mark.usefixtures("own_registries")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "tests/study/stored/v1", "results")
    script = tmp_path / "examples.py"
    script.write_text("\n".join(examples(page)))
    runpy.run_path(str(script))


def test_a_new_policy_takes_at_most_20_lines():
    assert len(examples(ROOT / "docs/extending.md")[0].splitlines()) <= 20
