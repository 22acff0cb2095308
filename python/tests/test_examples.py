"""The examples check their own results."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_finite_elements(capsys):
    pytest.importorskip("skfem")
    runpy.run_path(str(EXAMPLES / "finite_elements.py"))["main"](6)
    assert "cg with amg" in capsys.readouterr().out


def test_interior_point(capsys):
    runpy.run_path(str(EXAMPLES / "interior_point.py"))["main"](30)
    assert "heaters are at a limit" in capsys.readouterr().out
