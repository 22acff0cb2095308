"""A cantilever under its own weight, with scikit-fem: linear elasticity on tetrahedra.

python examples/finite_elements.py [CELLS]
"""

import sys
from typing import Any

import numpy as np
import skfem
from skfem.models.elasticity import lame_parameters, linear_elasticity

import axeb

LENGTH, YOUNG, POISSON, WEIGHT = 8.0, 2e11, 0.3, 7.7e4


def rigid_motions(points: Any) -> Any:
    """Three shifts and three turns, as columns with each node's unknowns side by side."""
    shifts = [np.tile(axis, len(points)) for axis in np.eye(3)]
    turns = [np.cross(axis, points).ravel() for axis in np.eye(3)]
    return np.stack(shifts + turns, axis=1)


def main(cells: int) -> None:
    across = np.linspace(0, 1, cells + 1)
    mesh = skfem.MeshTet.init_tensor(
        np.linspace(0, LENGTH, 8 * cells + 1), across, across
    )
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTetP1()))
    stiffness = linear_elasticity(*lame_parameters(YOUNG, POISSON)).assemble(basis)
    load = skfem.LinearForm(lambda v, _: -WEIGHT * v[2]).assemble(basis)
    a, b, shift, free = skfem.condense(
        stiffness, load, D=basis.get_dofs(lambda x: x[0] == 0)
    )
    # Each node's unknowns must stay side by side.
    order = np.argsort(free)
    a, b, free = a[order][:, order], b[order], free[order]

    modes = rigid_motions(mesh.p.T)[free]
    for options in [{}, {"block_size": 3, "near_nullspace": modes}]:
        solver = axeb.Solver(a, expected_solves=1, **options)
        shift[free] = solver.solve(b)
        assert np.linalg.norm(a @ shift[free] - b) <= 1e-8 * np.linalg.norm(b)
        report = solver.report
        print(
            f"{len(b)} unknowns, {report.method} with {report.precond} on {report.device}: {report.iterations} iterations"
        )

    sag, by_beam_theory = -shift[2::3].min(), 1.5 * WEIGHT * LENGTH**4 / YOUNG
    print(
        f"the tip sags by {1e3 * sag:.2f} mm; beam theory gives {1e3 * by_beam_theory:.2f}"
    )
    assert 0.8 < sag / by_beam_theory < 1.05


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 8)
