// The C interface with data on the host. It writes x.csv in the current folder.

#include "check.h"

static void every_layout_gives_the_same_solution(void) {
    const int64_t starts[] = {1, 3, 4}, columns[] = {2, 1, 2};
    axeb_matrix forms[] = {blocks(), blocks()};
    forms[1].row_starts = starts;
    forms[1].columns = columns;
    forms[1].index = AXEB_I64;
    forms[1].index_base = 1;
    forms[1].values = BY_COLUMNS;
    forms[1].block_layout = AXEB_COLUMN_MAJOR;
    for (int form = 0; form < 2; form++) {
        axeb_solver *solver;
        double x[8], values[12];
        OK(axeb_solver_create(&forms[form], NULL, &solver));
        OK(axeb_solver_solve(solver, B, x, 1, AXEB_HOST));
        EXPECT(is_near(x, X, 4));

        for (int place = 0; place < 12; place++) {
            values[place] = 2 * ((const double *)forms[form].values)[place];
        }
        for (int place = 0; place < 8; place++) {
            x[place] = 2 * B[place % 4];
        }
        OK(axeb_solver_update(solver, values, AXEB_HOST));
        OK(axeb_solver_solve(solver, x, x, 2, AXEB_HOST));
        EXPECT(is_near(x, X, 4) && is_near(x + 4, X, 4));

        const double transposed[] = {16, 22, 36, 42};
        OK(axeb_solver_solve_with(solver, AXEB_TRANSPOSE, transposed, x, 1, AXEB_HOST));
        EXPECT(is_near(x, X, 4));
        axeb_solver_destroy(solver);
    }
}

static void single_complex_numbers_are_pairs(void) {
    const int32_t starts[] = {0, 1}, columns[] = {0};
    const float value[] = {0, 2}, b[] = {4, 0};
    float x[2];
    const axeb_matrix a = {1, 1, starts, columns, value, 0, 0, AXEB_C32, 0, 0, 0, 0};
    axeb_solver *solver;
    OK(axeb_solver_create(&a, NULL, &solver));
    OK(axeb_solver_solve(solver, b, x, 1, AXEB_HOST));
    EXPECT(fabs(x[0]) < 1e-6 && fabs(x[1] + 2) < 1e-6);
    axeb_solver_destroy(solver);
}

static void a_factor_gives_its_figures(void) {
    const int32_t starts[] = {1, 3, 5}, columns[] = {1, 2, 1, 2}, given[] = {2, 1}, kept[] = {2};
    const double values[] = {1, 2, 2, 1};
    const axeb_matrix a = {2, 4, starts, columns, values, 0, 0, 0, 0, 1, 0, 0};
    axeb_options *options;
    axeb_solver *solver;
    axeb_determinant determinant;
    axeb_inertia inertia;
    double number;
    int32_t order[2];
    const char *text;
    OK(axeb_solver_create(&a, NULL, &solver));
    OK(axeb_solver_determinant(solver, &determinant));
    EXPECT(determinant.sign_real == -1 && fabs(determinant.logarithm - log(3)) < 1e-12);
    OK(axeb_solver_inertia(solver, &inertia));
    EXPECT(inertia.positive == 1 && inertia.negative == 1 && inertia.zero == 0);
    OK(axeb_solver_condition(solver, &number));
    EXPECT(number > 1 && number < 3.001);
    OK(axeb_solver_permutation(solver, order));
    EXPECT(order[0] + order[1] == 3);
    OK(axeb_solver_report_text(solver, "method", &text));
    EXPECT(strcmp(text, "ldlt") == 0);
    OK(axeb_solver_report_text(solver, "", &text));
    EXPECT(strstr(text, "\"n\":2") != NULL);
    OK(axeb_solver_report_number(solver, "ms.solve", &number));
    EXPECT(isnan(number));
    FAILS(axeb_solver_report_number(solver, "iteration", &number), AXEB_BAD_INPUT, "no field");
    axeb_solver_destroy(solver);

    OK(axeb_schur_complement(&a, kept, 1, NULL, &number));
    EXPECT(fabs(number + 3) < 1e-12);
    OK(axeb_options_create(&options));
    OK(axeb_options_set(options, "method", "cholesky"));
    OK(axeb_options_set_permutation(options, given, 2));
    FAILS(axeb_solver_create(&a, options, &solver), AXEB_NOT_POSITIVE_DEFINITE, "row 1");
    EXPECT(solver == NULL);
    axeb_options_destroy(options);
}

static void a_singular_matrix_is_refused_or_given_its_null_space(void) {
    const int32_t starts[] = {0, 2, 4}, columns[] = {0, 1, 0, 1};
    const double values[] = {1, -1, -1, 1}, ones[] = {1, 1}, b[] = {1, -1}, expected[] = {0.5, -0.5};
    const axeb_matrix a = {2, 4, starts, columns, values, 0, 0, 0, 0, 0, 0, 0};
    axeb_options *options;
    axeb_solver *solver;
    double x[2];
    OK(axeb_solver_create(&a, NULL, &solver));
    FAILS(axeb_solver_solve(solver, ones, x, 1, AXEB_HOST), AXEB_SINGULAR, "singular");
    axeb_solver_destroy(solver);
    OK(axeb_options_create(&options));
    OK(axeb_options_set(options, "method", "cg"));
    OK(axeb_options_set_nullspace(options, ones, 2, AXEB_F64));
    OK(axeb_solver_create(&a, options, &solver));
    OK(axeb_solver_solve(solver, b, x, 1, AXEB_HOST));
    EXPECT(is_near(x, expected, 2));
    axeb_solver_destroy(solver);
    axeb_options_destroy(options);
}

static void multigrid_and_cpr_take_their_vectors(void) {
    const axeb_matrix a = blocks();
    const double ones[] = {1, 1, 1, 1};
    for (int is_cpr = 0; is_cpr < 2; is_cpr++) {
        axeb_options *options;
        axeb_solver *solver;
        double x[4];
        OK(axeb_options_create(&options));
        OK(axeb_options_set(options, "rtol", "1e-13"));
        if (is_cpr) {
            OK(axeb_options_set_pressure_weights(options, ones, 4, AXEB_F64));
            OK(axeb_options_set(options, "pressure_index", "1"));
        } else {
            OK(axeb_options_set_near_nullspace(options, ones, 4, AXEB_F64));
        }
        OK(axeb_solver_create(&a, options, &solver));
        OK(axeb_solver_solve(solver, B, x, 1, AXEB_HOST));
        EXPECT(is_near(x, X, 4));
        EXPECT((axeb_solver_set_pressure_weights(solver, ones, AXEB_HOST) == AXEB_OK) == is_cpr);
        axeb_solver_destroy(solver);
        OK(axeb_options_set(options, "precond", "ilu0"));
        EXPECT(axeb_solver_create(&a, options, &solver) != AXEB_OK);
        axeb_options_destroy(options);
    }
}

static void a_triangle_is_solved(void) {
    const axeb_matrix a = blocks();
    const axeb_triangle upper = {1, 0, 1, AXEB_PLAIN};
    const double b[] = {9, 14, 13, 16};
    axeb_triangular *triangular;
    double x[4];
    OK(axeb_triangular_create(&a, &upper, NULL, &triangular));
    OK(axeb_triangular_update(triangular, BY_ROWS, AXEB_HOST));
    OK(axeb_triangular_solve(triangular, b, x, 1, AXEB_HOST));
    EXPECT(is_near(x, X, 4));
    axeb_triangular_destroy(triangular);
}

// Doubles x, unless its context is the solver: then it calls that, and fails.
static int32_t twice(void *context, const void *x, void *y, void *stream) {
    axeb_solver *solver = *(axeb_solver **)context;
    EXPECT(stream == NULL);
    if (solver != NULL) {
        FAILS(axeb_solver_solve(solver, x, y, 1, AXEB_HOST), AXEB_BAD_INPUT, "in use");
        return 7;
    }
    for (int row = 0; row < 4; row++) {
        ((double *)y)[row] = 2 * ((const double *)x)[row];
    }
    return 0;
}

static void callbacks_solve_fail_and_are_cancelled(void) {
    axeb_options *options;
    axeb_solver *solver, *shown = NULL;
    const double b[] = {2, 4, 6, 8};
    double x[4];
    OK(axeb_options_create(&options));
    OK(axeb_options_set_operator(options, twice, &shown, AXEB_HOST));
    OK(axeb_options_set_preconditioner(options, twice, &shown, AXEB_HOST));
    OK(axeb_solver_create_matrix_free(4, AXEB_F64, options, &solver));
    axeb_solver_cancel(solver);
    EXPECT(axeb_solver_solve(solver, b, x, 1, AXEB_HOST) == AXEB_CANCELLED);
    OK(axeb_solver_solve(solver, b, x, 1, AXEB_HOST));
    EXPECT(is_near(x, X, 4));
    FAILS(axeb_solver_update(solver, b, AXEB_HOST), AXEB_BAD_INPUT, "no values to update");
    shown = solver;
    FAILS(axeb_solver_solve(solver, b, x, 1, AXEB_HOST), AXEB_CALLBACK_FAILED, "returned 7");
    axeb_solver_destroy(solver);
    axeb_options_destroy(options);
}

static void files_are_read_and_written(void) {
    const axeb_vectors written = {2, 2, X, AXEB_F64};
    axeb_vectors vectors;
    axeb_matrix a;
    axeb_file *file;
    OK(axeb_write_vectors("x.csv", &written));
    OK(axeb_read_vectors("x.csv", &vectors, &file));
    EXPECT(vectors.count == 2 && is_near((const double *)vectors.values, X, 4));
    axeb_file_destroy(file);
    OK(axeb_read_matrix("gallery:reservoir:2x1x1:3", &a, &file));
    EXPECT(a.rows == 6 && a.blocks == 4 && a.block_size == 3);
    axeb_file_destroy(file);
    FAILS(axeb_read_matrix("missing.mtx", &a, &file), AXEB_BAD_INPUT, "missing.mtx");
}

#define REFUSES(field, value, message)                                              \
    do {                                                                            \
        axeb_matrix broken = blocks();                                              \
        broken.field = value;                                                       \
        FAILS(axeb_solver_create(&broken, NULL, &solver), AXEB_BAD_INPUT, message); \
    } while (0)

static void null_and_inconsistent_arguments_are_errors(void) {
    const axeb_matrix a = blocks();
    axeb_options *options;
    axeb_solver *solver;
    double x[4];
    REFUSES(values, NULL, "values is null");
    REFUSES(values, (const char *)BY_ROWS + 1, "not aligned");
    REFUSES(rows, -4, "rows cannot be -4");
    REFUSES(rows, 5, "does not divide");
    REFUSES(blocks, 2, "row starts end at 3");
    REFUSES(blocks, INT64_MAX, "cannot have");
    REFUSES(index_base, 1, "row_starts[0] is 0");
    REFUSES(columns, STARTS, "column index 2");
    REFUSES(scalar, 9, "scalar cannot be 9");
    FAILS(axeb_solver_create(NULL, NULL, &solver), AXEB_BAD_INPUT, "matrix is null");
    FAILS(axeb_solver_create(&a, NULL, NULL), AXEB_BAD_INPUT, "is null");
    FAILS(axeb_solver_solve(NULL, B, x, 1, AXEB_HOST), AXEB_BAD_INPUT, "solver is null");

    OK(axeb_options_create(&options));
    FAILS(axeb_options_set(options, "tolerance", "1"), AXEB_BAD_INPUT, "the choices are");
    FAILS(axeb_options_set(options, NULL, "1"), AXEB_BAD_INPUT, "name is null");
    FAILS(axeb_options_set_number(options, "max_iter", 0.5), AXEB_BAD_INPUT, "whole number");
    FAILS(axeb_solver_create_matrix_free(4, AXEB_F64, options, &solver), AXEB_BAD_INPUT, "neither");
    OK(axeb_solver_create(&a, options, &solver));
    FAILS(axeb_solver_solve(solver, B, NULL, 1, AXEB_HOST), AXEB_BAD_INPUT, "is null");
    FAILS(axeb_solver_solve(solver, B, x, -1, AXEB_HOST), AXEB_BAD_INPUT, "count cannot be");
    FAILS(axeb_solver_solve(solver, B, x, 1, AXEB_DEVICE), AXEB_BAD_INPUT, "with a stream");
    axeb_solver_destroy(solver);
    OK(axeb_options_set(options, "device", "gpu:99"));
    EXPECT(axeb_solver_create(&a, options, &solver) == AXEB_DEVICE_ERROR);
    axeb_options_destroy(options);
    axeb_solver_destroy(NULL);
}

static void a_dense_matrix_is_solved_and_factored(void) {
    // The rows are (1 3) and (4 8), with a gap after the first.
    const double by_rows[] = {1, 3, NAN, 4, 8}, singular[] = {1, 2, NAN, 2, 4};
    const double b[] = {7, 20}, packed[] = {4, 0.25, 8, 1};
    axeb_dense a = {2, 2, by_rows, 3, 1, AXEB_F64, 1, AXEB_HOST};
    axeb_solver *solver;
    double x[2], factors[4];
    int32_t pivots[2];
    OK(axeb_solver_create_dense(&a, NULL, &solver));
    OK(axeb_solver_solve(solver, b, x, 1, AXEB_HOST));
    EXPECT(is_near(x, X, 2));
    OK(axeb_solver_update(solver, singular, AXEB_HOST));
    FAILS(axeb_solver_solve(solver, b, x, 1, AXEB_HOST), AXEB_SINGULAR, "column 2 is zero");
    axeb_solver_destroy(solver);

    OK(axeb_lu(&a, NULL, factors, pivots));
    EXPECT(is_near(factors, packed, 4) && pivots[0] == 2 && pivots[1] == 2);
    a.stride = 1;
    FAILS(axeb_lu(&a, NULL, factors, pivots), AXEB_BAD_INPUT, "stride of 1");
}

int main(void) {
    every_layout_gives_the_same_solution();
    single_complex_numbers_are_pairs();
    a_factor_gives_its_figures();
    a_singular_matrix_is_refused_or_given_its_null_space();
    multigrid_and_cpr_take_their_vectors();
    a_triangle_is_solved();
    a_dense_matrix_is_solved_and_factored();
    callbacks_solve_fail_and_are_cancelled();
    files_are_read_and_written();
    null_and_inconsistent_arguments_are_errors();
    printf("axeb %s: the C tests on the host pass\n", axeb_version());
    return EXIT_SUCCESS;
}
