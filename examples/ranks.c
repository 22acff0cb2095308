// Solves -u'' = 2 on (0, 1), with u = 0 at both ends, where each MPI rank has only its own rows.
//
//     mpicc ranks.c $(pkg-config --cflags --libs axeb) -lm && mpirun -n 4 ./a.out

#include <axeb.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { OWN_ROWS = 1000 };

int main(int argc, char **argv) {
    int provided, rank, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    static int32_t starts[OWN_ROWS + 1], columns[3 * OWN_ROWS];
    static double values[3 * OWN_ROWS], b[OWN_ROWS], x[OWN_ROWS];
    const int first = rank * OWN_ROWS, all_rows = size * OWN_ROWS;
    const double step = 1.0 / (all_rows + 1);
    int stored = 0;
    for (int row = first; row < first + OWN_ROWS; row++) {
        for (int column = row - 1; column <= row + 1; column++) {
            if (column >= 0 && column < all_rows) {
                columns[stored] = column;
                values[stored++] = column == row ? 2 : -1;
            }
        }
        starts[row - first + 1] = stored;
        b[row - first] = 2 * step * step;
    }
    const axeb_matrix rows = {
        .rows = OWN_ROWS, .blocks = stored, .row_starts = starts, .columns = columns, .values = values};

    // Each call fails on all ranks or on none, so they all take the same way.
    axeb_solver *solver;
    const int failed =
        axeb_solver_create_distributed(MPI_Comm_c2f(MPI_COMM_WORLD), &rows, NULL, &solver) != AXEB_OK ||
        axeb_solver_solve(solver, b, x, 1, AXEB_HOST) != AXEB_OK;
    axeb_solver_destroy(solver);

    double own_error = 0, error;
    for (int row = 0; row < OWN_ROWS; row++) {
        const double at = (first + row + 1) * step;
        own_error = fmax(own_error, fabs(x[row] - at * (1 - at)));
    }
    MPI_Allreduce(&own_error, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0 && failed) {
        fprintf(stderr, "%s\n", axeb_last_error());
    } else if (rank == 0) {
        printf("solved on %d ranks, to within %.1e\n", size, error);
    }
    MPI_Finalize();
    return failed || error > 1e-6;
}
