"""A primal-dual interior-point method, whose saddle-point systems share one analysis.

It heats a plate as nearly as it can to a target, with heaters that have limits:

    minimise |y - target|^2 / 2 + cost |u|^2 / 2   where   K y = u,  0 <= u <= most

    python examples/interior_point.py [SIDE]
"""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

import axeb

COST, MOST = 1e-4, 30.0
CENTRING, TO_BOUNDARY, GAP, MOST_STEPS = 0.1, 0.995, 1e-10, 60


def longest_step(values: Any, changes: Any) -> float:
    """The share of the changes, up to 1, that keeps all values positive."""
    return TO_BOUNDARY / max(TO_BOUNDARY, float(np.max(-changes / values)))


def main(side: int) -> None:
    n, eye = side**2, sp.eye_array(side**2)
    stiffness = (side + 1) ** 2 * axeb.gallery(f"poisson2d:{side}")
    wave = np.sin(np.linspace(0, np.pi, side))
    target = np.outer(wave, wave**4).ravel()

    def system(barrier: Any) -> Any:
        """For the changes of y, u and the multipliers."""
        blocks = [
            [eye, None, stiffness],
            [None, sp.diags_array(COST + barrier), -eye],
            [stiffness, -eye, None],
        ]
        return sp.block_array(blocks, format="csr")

    plain = system(np.zeros(n))
    solver = axeb.Solver(plain, method="ldlt")
    x, duals = (
        np.concatenate([np.zeros(n), np.full(n, MOST / 2), np.zeros(n)]),
        np.ones((2, n)),
    )
    signs, heat = np.array([[1.0], [-1.0]]), slice(n, 2 * n)
    for step in range(MOST_STEPS):
        slacks = np.stack([x[heat], MOST - x[heat]])
        gap = float(np.mean(slacks * duals))
        if gap < GAP:
            break
        pull = CENTRING * gap / slacks
        b = (
            np.concatenate([target, (signs * pull).sum(axis=0), np.zeros(n)])
            - plain @ x
        )
        solver.update(system((duals / slacks).sum(axis=0)))
        change = solver.solve(b)
        # The right inertia shows that the step goes downhill.
        assert solver.factor.inertia() == (2 * n, n, 0)

        slack_change = signs * change[heat]
        dual_change = pull - duals - duals / slacks * slack_change
        length = min(
            longest_step(slacks, slack_change), longest_step(duals, dual_change)
        )
        x, duals = x + length * change, duals + length * dual_change
        print(
            f"step {step:2}: gap {gap:.1e}, residual {solver.report.relative_residual:.0e}"
        )

    defect = plain @ x - np.concatenate(
        [target, (signs * duals).sum(axis=0), np.zeros(n)]
    )
    print(f"{np.mean(slacks.min(axis=0) < 1e-2):.0%} of the heaters are at a limit")
    assert gap < GAP and np.abs(defect).max() < 1e-7


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
