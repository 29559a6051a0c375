"""A machine with only jax, numpy, scipy and chex can simulate, and can be checked for it."""

import os
import subprocess
import sys
from pathlib import Path

READY = Path(__file__).parents[1] / "experiments/accelerator/ready.py"
ABSENT = """
import sys
for name in '''charset_normalizer filelock jinja2 matplotlib pandas platformdirs pydantic
        python_calamine rich typer'''.split():
    sys.modules[name] = None
"""


def test_the_accelerators_check_needs_no_other_package(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(ABSENT)
    options = ["--share", "0", "--runs", "8", "--policies", "ucb"]
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{READY.parents[2]}"}
    subprocess.run([sys.executable, READY, *options], cwd=tmp_path, env=environment, check=True)
    table = (tmp_path / "accelerator.md").read_text("utf-8")
    assert table.count("it finished") == 2
    assert "| ucb, bernoulli |" in table
