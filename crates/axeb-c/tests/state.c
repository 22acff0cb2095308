// States through the C interface. With WITH_MPI they are split over the ranks.

#include "check.h"
#ifdef WITH_MPI
#include <mpi.h>
#endif

static const double HALF = 0.70710678118654752;
static const double FLIP[] = {0, 0, 1, 0, 1, 0, 0, 0}, SIGN[] = {1, 0, -1, 0};
static const int32_t QUBITS[] = {0, 1, 2, 3};
static int rank = 0, ranks = 1;

static axeb_state *new_state(axeb_state_kind kind, int32_t qubits, axeb_scalar scalar) {
    axeb_state *state;
#ifdef WITH_MPI
    OK(axeb_state_create_distributed(MPI_Comm_c2f(MPI_COMM_WORLD), kind, qubits, scalar, NULL, &state));
#else
    OK(axeb_state_create(kind, qubits, scalar, NULL, &state));
#endif
    return state;
}

static axeb_gate *gate_on(int qubit, axeb_gate_form form, const double *entries, int64_t length) {
    axeb_gate *gate;
    OK(axeb_gate_create(form, entries, length, QUBITS + qubit, 1, NULL, 0, &gate));
    return gate;
}

// (|0000> + i |1001>) / sqrt(2).
static void entangle(axeb_state *state) {
    const double turn[] = {HALF, 0, HALF, 0, 0, HALF, 0, -HALF};
    axeb_gate *first = gate_on(3, AXEB_DENSE_GATE, turn, 4), *second;
    OK(axeb_gate_create(AXEB_DENSE_GATE, FLIP, 4, QUBITS, 1, QUBITS + 3, 1, &second));
    OK(axeb_state_apply(state, first));
    OK(axeb_state_apply(state, second));
    axeb_gate_destroy(first);
    axeb_gate_destroy(second);
}

static void vectors_are_read_and_copied(void) {
    axeb_state *state = new_state(AXEB_STATE_VECTOR, 4, AXEB_C64), *other = new_state(AXEB_STATE_VECTOR, 4, AXEB_C64);
    entangle(state);
    double found[4], norm;
    const double ninth[] = {0, HALF}, outcomes[] = {0.5, 0, 0.5, 0}, overlap[] = {HALF, -HALF};
    const int32_t chosen[] = {1, 3};
    OK(axeb_state_read(state, 9, 1, found, AXEB_HOST));
    EXPECT(is_near(found, ninth, 2));
    OK(axeb_state_probabilities(state, chosen, 2, found));
    EXPECT(is_near(found, outcomes, 4));
    OK(axeb_state_copy(other, 9, 1, state, 1));
    OK(axeb_state_write(other, 9, 1, SIGN, AXEB_HOST));
    OK(axeb_state_inner_product(state, other, found));
    EXPECT(is_near(found, overlap, 2));
    OK(axeb_state_copy(other, 0, 16, state, 0));
    OK(axeb_state_inner_product(state, other, found));
    EXPECT(is_near(found, SIGN, 2));

    int64_t first, count;
    OK(axeb_state_own_range(state, &first, &count));
    EXPECT(count == 16 / ranks && first == rank * count);

    axeb_gate *gate;
    const int32_t twice[] = {2, 2}, beyond = 4, negative = -1;
    FAILS(axeb_gate_create(AXEB_DIAGONAL_GATE, FLIP, 4, twice, 2, NULL, 0, &gate), AXEB_BAD_INPUT, "named twice");
    FAILS(axeb_gate_create(AXEB_DENSE_GATE, FLIP, 4, QUBITS, 2, NULL, 0, &gate), AXEB_BAD_INPUT, "16 entries, not 4");
    FAILS(axeb_gate_create(AXEB_DENSE_GATE, FLIP, 4, &negative, 1, NULL, 0, &gate), AXEB_BAD_INPUT, "qubit -1");
    FAILS(axeb_gate_create(AXEB_DENSE_GATE, FLIP, 4, NULL, 1, NULL, 0, &gate), AXEB_BAD_INPUT, "targets is null");
    OK(axeb_gate_create(AXEB_DENSE_GATE, FLIP, 4, &beyond, 1, NULL, 0, &gate));
    FAILS(axeb_state_apply(state, gate), AXEB_BAD_INPUT, "qubit 4 is out of range");
    axeb_gate_destroy(gate);
    FAILS(axeb_state_norm(state, rank == ranks - 1 ? NULL : &norm), AXEB_BAD_INPUT, "norm is null");
    FAILS(axeb_state_read(state, 15, 2, found, AXEB_HOST), AXEB_BAD_INPUT, "outside");
    FAILS(axeb_state_copy(state, 0, 1, state, 1), AXEB_BAD_INPUT, "in use");
    OK(axeb_state_inner_product(state, other, found));
    EXPECT(is_near(found, SIGN, 2));

    OK(axeb_state_reset(state));
    OK(axeb_state_synchronize(state));
    OK(axeb_state_read(state, 0, 1, found, AXEB_HOST));
    EXPECT(is_near(found, SIGN, 2));
    axeb_state_destroy(state);
    axeb_state_destroy(other);
}

static void channels_damp_a_density_matrix(void) {
    const double kraus[] = {1, 0, 0, 0, 0, 0, 0.8, 0, 0, 0, 0.6, 0, 0, 0, 0, 0};
    axeb_state *state = new_state(AXEB_DENSITY_MATRIX, 4, AXEB_C32);
    axeb_gate *damping = gate_on(3, AXEB_KRAUS, kraus, 8), *sign = gate_on(3, AXEB_DIAGONAL_GATE, SIGN, 2);
    axeb_gate_sum *sum;
    OK(axeb_gate_sum_create(AXEB_DENSITY_MATRIX, 4, &sum));
    OK(axeb_gate_sum_add(sum, 0, 2, sign));
    entangle(state);
    OK(axeb_state_apply(state, damping));
    double found[2];
    const double polarization[] = {0.36, 0}, scaled[] = {0, 0.72};
    OK(axeb_state_expectation(state, sign, found));
    EXPECT(is_near(found, polarization, 2));
    OK(axeb_state_expectation_of_sum(state, sum, found));
    EXPECT(is_near(found, scaled, 2));
    axeb_gate_sum_destroy(sum);
    axeb_gate_destroy(damping);
    axeb_gate_destroy(sign);
    axeb_state_destroy(state);
}

// (X + 2 Z) x = b.
static void sums_are_solved_with(void) {
    axeb_gate *flip = gate_on(0, AXEB_DENSE_GATE, FLIP, 4), *sign = gate_on(0, AXEB_DIAGONAL_GATE, SIGN, 2);
    axeb_gate_sum *sum;
    axeb_solver *solver;
    OK(axeb_gate_sum_create(AXEB_STATE_VECTOR, 1, &sum));
    OK(axeb_gate_sum_add(sum, 1, 0, flip));
    OK(axeb_gate_sum_add(sum, 2, 0, sign));
    FAILS(axeb_solver_create_from_gates(sum, AXEB_F64, NULL, &solver), AXEB_BAD_INPUT, "are complex");
    OK(axeb_solver_create_from_gates(sum, AXEB_C64, NULL, &solver));
    axeb_gate_sum_destroy(sum);
    axeb_gate_destroy(flip);
    axeb_gate_destroy(sign);
    double x[] = {5, 8, -5, -6};
    OK(axeb_solver_solve(solver, x, x, 1, AXEB_HOST));
    EXPECT(is_near(x, X, 4));
    axeb_solver_destroy(solver);
}

int main(void) {
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
    vectors_are_read_and_copied();
    channels_damp_a_density_matrix();
    sums_are_solved_with();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    if (rank == 0) {
        puts("the C tests of states pass");
    }
    return 0;
}
