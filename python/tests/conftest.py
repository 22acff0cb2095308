import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import axeb


@pytest.fixture
def a():
    return axeb.gallery("convdiff3d:5")


@pytest.fixture
def b(a):
    return np.random.default_rng(1).standard_normal(a.shape[0])


@pytest.fixture
def gpu():
    found = axeb.devices()
    if not found["gpus"]:
        pytest.skip(f"no GPU: {found['unusable']}")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def on_ranks():
    pytest.importorskip("mpi4py")
    launcher = "mpirun --allow-run-as-root --oversubscribe --timeout 120 --mca btl self,vader -n"

    def check(name, count):
        script = Path(__file__).with_name(name)
        line = [
            *launcher.split(),
            str(count),
            sys.executable,
            "-m",
            "mpi4py",
            str(script),
        ]
        run = subprocess.run(line, capture_output=True, text=True, check=False)
        if "built without MPI" in run.stderr:
            pytest.skip("axeb was built without MPI")
        assert (run.returncode, run.stdout) == (0, "checked\n"), run.stderr

    return check
