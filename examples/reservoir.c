// A waterflood: two phases, fully implicit, with Newton's method in each time step. The Jacobian has
// 2 x 2 blocks for each cell's pressure and saturation, and is analysed once.
//
//     cc reservoir.c $(pkg-config --cflags --libs axeb) -lm

#include <axeb.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 24, CELLS = SIDE * SIDE, TIME_STEPS = 8, MOST_NEWTON_STEPS = 60 };
enum { PRESSURE, SATURATION };
enum { WATER, OIL };

// Each time step injects so many cells' worth of water in the first cell. The last is a producer.
static const double INJECTED = 8.0, WELL_INDEX = 10.0, OIL_VISCOSITY = 3.0, LARGEST_CHANGE = 0.2;

static int32_t row_starts[CELLS + 1], columns[5 * CELLS];
// By block, phase and unknown.
static double jacobian[5 * CELLS][2][2];
static double state[CELLS][2], before[CELLS][2], residual[CELLS][2];

static void check(axeb_status status) {
    if (status != AXEB_OK) {
        fprintf(stderr, "axeb: %s\n", axeb_last_error());
        exit(EXIT_FAILURE);
    }
}

// Each row has its own cell first.
static void connect_cells(void) {
    int32_t count = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        const int x = cell % SIDE, y = cell / SIDE;
        const int neighbors[] = {cell, x > 0 ? cell - 1 : -1, x < SIDE - 1 ? cell + 1 : -1,
                                 y > 0 ? cell - SIDE : -1, y < SIDE - 1 ? cell + SIDE : -1};
        for (int turn = 0; turn < 5; turn++) {
            if (neighbors[turn] >= 0) {
                columns[count++] = neighbors[turn];
            }
        }
        row_starts[cell + 1] = count;
    }
}

// Streaks, a hundred times apart.
static double permeability(int cell) { return pow(10, sin(0.9 * (cell / SIDE) + 0.2 * (cell % SIDE))); }

static double mobility(int phase, int cell, double *slope) {
    const double share = phase == WATER ? state[cell][SATURATION] : 1 - state[cell][SATURATION];
    const double viscosity = phase == WATER ? 1 : OIL_VISCOSITY;
    *slope = (phase == WATER ? 2 : -2) * share / viscosity;
    return share * share / viscosity;
}

// What flows out of a cell to the one of another block in its row, with the mobility from upstream.
static void add_flow(int cell, int32_t block) {
    const int other = columns[block], own_block = row_starts[cell];
    const double conductance = 2 / (1 / permeability(cell) + 1 / permeability(other));
    const double drop = state[cell][PRESSURE] - state[other][PRESSURE];
    for (int phase = WATER; phase <= OIL; phase++) {
        double slope;
        const double ease = conductance * mobility(phase, drop >= 0 ? cell : other, &slope);
        residual[cell][phase] += ease * drop;
        jacobian[own_block][phase][PRESSURE] += ease;
        jacobian[block][phase][PRESSURE] -= ease;
        jacobian[drop >= 0 ? own_block : block][phase][SATURATION] += conductance * slope * drop;
    }
}

// Returns the water that is produced.
static double assemble(void) {
    memset(jacobian, 0, sizeof jacobian);
    for (int cell = 0; cell < CELLS; cell++) {
        residual[cell][WATER] = state[cell][SATURATION] - before[cell][SATURATION];
        residual[cell][OIL] = -residual[cell][WATER];
        jacobian[row_starts[cell]][WATER][SATURATION] = 1;
        jacobian[row_starts[cell]][OIL][SATURATION] = -1;
        for (int32_t block = row_starts[cell] + 1; block < row_starts[cell + 1]; block++) {
            add_flow(cell, block);
        }
    }
    residual[0][WATER] -= INJECTED;
    const int well = CELLS - 1;
    double produced[2], slope;
    for (int phase = WATER; phase <= OIL; phase++) {
        const double ease = WELL_INDEX * mobility(phase, well, &slope);
        produced[phase] = ease * state[well][PRESSURE];
        residual[well][phase] += produced[phase];
        jacobian[row_starts[well]][phase][PRESSURE] += ease;
        jacobian[row_starts[well]][phase][SATURATION] += WELL_INDEX * slope * state[well][PRESSURE];
    }
    return produced[WATER];
}

static double largest_residual(void) {
    double largest = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        largest = fmax(largest, fabs(residual[cell][WATER]) + fabs(residual[cell][OIL]));
    }
    return largest;
}

// Returns the iterations that it took.
static double take_newton_step(axeb_solver *solver) {
    double iterations;
    check(axeb_solver_update(solver, jacobian, AXEB_HOST));
    check(axeb_solver_solve(solver, residual, residual, 1, AXEB_HOST));
    check(axeb_solver_report_number(solver, "iterations", &iterations));
    for (int cell = 0; cell < CELLS; cell++) {
        const double change = fmax(-LARGEST_CHANGE, fmin(LARGEST_CHANGE, residual[cell][SATURATION]));
        state[cell][PRESSURE] -= residual[cell][PRESSURE];
        state[cell][SATURATION] = fmax(0, fmin(1, state[cell][SATURATION] - change));
    }
    return iterations;
}

int main(void) {
    connect_cells();
    assemble();
    const axeb_matrix a = {.rows = 2 * CELLS, .blocks = row_starts[CELLS], .block_size = 2,
                           .row_starts = row_starts, .columns = columns, .values = jacobian};
    axeb_options *options;
    axeb_solver *solver;
    check(axeb_options_create(&options));
    check(axeb_options_set(options, "precond", "cpr"));
    check(axeb_options_set(options, "rtol", "1e-4"));
    check(axeb_solver_create(&a, options, &solver));

    double water = 0;
    for (int step = 1; step <= TIME_STEPS; step++) {
        memcpy(before, state, sizeof state);
        double iterations = 0, produced = assemble();
        int solves = 0;
        for (; largest_residual() > 1e-8 && solves < MOST_NEWTON_STEPS; solves++) {
            iterations += take_newton_step(solver);
            produced = assemble();
        }
        water += INJECTED - produced;
        printf("time step %d: %d solves of %.1f iterations\n", step, solves, iterations / solves);
    }
    for (int cell = 0; cell < CELLS; cell++) {
        water -= state[cell][SATURATION];
    }
    printf("the water is balanced to %.0e\n", fabs(water));
    axeb_solver_destroy(solver);
    axeb_options_destroy(options);
    return fabs(water) < 1e-5 && largest_residual() <= 1e-8 ? EXIT_SUCCESS : EXIT_FAILURE;
}
