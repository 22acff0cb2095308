// The C interface on three MPI ranks, of which the second has no rows.

#include "check.h"
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    axeb_solver *solver;
    axeb_matrix a = blocks();
    FAILS(axeb_solver_create_distributed(0, &a, NULL, &solver), AXEB_BAD_INPUT, "not initialised");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int32_t world = MPI_Comm_c2f(MPI_COMM_WORLD);

    // A block row each for the first rank and the last, counted from 1.
    const int32_t starts[3][2] = {{1, 3}, {1, 1}, {1, 2}}, columns[3][2] = {{2, 1}, {0, 0}, {2, 0}};
    const int first = rank, rows = rank == 1 ? 0 : 2;
    a.rows = rows;
    a.blocks = starts[rank][1] - 1;
    a.row_starts = starts[rank];
    a.columns = columns[rank];
    a.values = BY_ROWS + 4 * rank;
    a.index_base = 1;

    FAILS(axeb_solver_create_distributed(MPI_Comm_c2f(MPI_COMM_NULL), &a, NULL, &solver), AXEB_BAD_INPUT, "NULL");
    FAILS(axeb_solver_create_distributed(world, rank == 1 ? NULL : &a, NULL, &solver), AXEB_BAD_INPUT, "is null");
    OK(axeb_solver_create_distributed(world, &a, NULL, &solver));

    double b[4], x[4], values[8], count;
    for (int place = 0; place < 4; place++) {
        b[place] = 2 * B[first + place % 2];
    }
    for (int place = 0; place < 4 * a.blocks; place++) {
        values[place] = 2 * BY_ROWS[4 * rank + place];
    }
    FAILS(axeb_solver_update(solver, rank == 2 ? NULL : values, AXEB_HOST), AXEB_BAD_INPUT, "values is null");
    OK(axeb_solver_update(solver, values, AXEB_HOST));
    OK(axeb_solver_solve(solver, b, x, 2, AXEB_HOST));
    EXPECT(is_near(x, X + first, rows) && is_near(x + rows, X + first, rows));
    OK(axeb_solver_report_number(solver, "subdomains", &count));
    EXPECT(count == 2);

    b[1] = rank == 2 ? NAN : b[1];
    FAILS(axeb_solver_solve(solver, b, x, 1, AXEB_HOST), AXEB_BAD_INPUT, "at row 4");
    axeb_solver_destroy(solver);
    MPI_Finalize();
    return 0;
}
