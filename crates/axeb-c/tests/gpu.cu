// The C interface with data on a GPU, on the caller's stream. It needs nvcc.

#include <initializer_list>

#include "check.h"

template <typename T> static T *upload(const T *data, int count) {
    T *copy;
    EXPECT(cudaMalloc(&copy, count * sizeof(T)) == cudaSuccess);
    EXPECT(cudaMemcpy(copy, data, count * sizeof(T), cudaMemcpyHostToDevice) == cudaSuccess);
    EXPECT(cudaDeviceSynchronize() == cudaSuccess);
    return copy;
}

static bool holds(const double *on_gpu, const double *expected, cudaStream_t stream) {
    double found[4];
    EXPECT(cudaMemcpyAsync(found, on_gpu, sizeof found, cudaMemcpyDeviceToHost, stream) == cudaSuccess);
    EXPECT(cudaStreamSynchronize(stream) == cudaSuccess);
    return is_near(found, expected, 4);
}

// y = factor x, after a wait that a call out of order would not sit through.
__global__ void scale(const double *x, double *y, double factor, long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
    y[threadIdx.x] = factor * x[threadIdx.x];
}

static int32_t twice(void *, const void *x, void *y, void *stream) {
    scale<<<1, 4, 0, (cudaStream_t)stream>>>((const double *)x, (double *)y, 2, 100000);
    return cudaGetLastError();
}

static void solves_in_order(cudaStream_t stream, const char *method) {
    axeb_matrix a = blocks();
    a.row_starts = upload(STARTS, 3);
    a.columns = upload(COLUMNS, 3);
    a.values = upload(BY_COLUMNS, 12);
    a.block_layout = AXEB_COLUMN_MAJOR;
    a.pattern_location = a.values_location = AXEB_DEVICE;
    double *b = upload(B, 4), *x = upload(X, 4), *values = upload(BY_ROWS, 12);

    axeb_options *options;
    axeb_solver *solver;
    axeb_preconditioner *preconditioner;
    OK(axeb_options_create(&options));
    if (stream != NULL) {
        OK(axeb_options_set_stream(options, stream));
    }
    OK(axeb_preconditioner_create(&a, options, &preconditioner));
    OK(axeb_options_set(options, "method", method));
    OK(axeb_solver_create(&a, options, &solver));

    scale<<<1, 12, 0, stream>>>((const double *)a.values, values, 2, 100000000);
    OK(axeb_solver_update(solver, values, AXEB_DEVICE));
    scale<<<1, 4, 0, stream>>>(b, x, 2, 100000000);
    OK(axeb_solver_solve(solver, x, x, 1, AXEB_DEVICE));
    EXPECT(holds(x, X, stream));

    // ILU(0) of a block triangle is exact.
    scale<<<1, 4, 0, stream>>>(b, x, 0, 100000000);
    OK(axeb_preconditioner_apply(preconditioner, b, x, 1, AXEB_DEVICE));
    EXPECT(holds(x, X, stream));

    double on_host[4];
    FAILS(axeb_solver_solve(solver, b, on_host, 1, AXEB_DEVICE), AXEB_BAD_INPUT, "not all on gpu");
    axeb_solver_destroy(solver);

    OK(axeb_options_set(options, "method", "gmres"));
    OK(axeb_options_set_operator(options, twice, NULL, AXEB_DEVICE));
    OK(axeb_solver_create(&a, options, &solver));
    OK(axeb_solver_update(solver, values, AXEB_DEVICE));
    OK(axeb_solver_solve(solver, b, x, 1, AXEB_DEVICE));
    const double halves[] = {4.5, 8, 6.5, 11};
    EXPECT(holds(x, halves, stream));
    axeb_solver_destroy(solver);
    axeb_preconditioner_destroy(preconditioner);
    axeb_options_destroy(options);
}

// A sorted pattern is converted and checked where it is.
static void takes_wide_indices_from_one(void) {
    const int64_t starts[] = {1, 3, 4}, columns[] = {1, 2, 2}, outside[] = {1, 2, 0};
    const double values[] = {4, 1, 2, 5, 1, 0, 0, 1, 3, 1, 2, 4};
    axeb_matrix a = blocks();
    a.row_starts = upload(starts, 3);
    a.columns = upload(columns, 3);
    a.values = upload(values, 12);
    a.index = AXEB_I64;
    a.index_base = 1;
    a.pattern_location = a.values_location = AXEB_DEVICE;
    axeb_solver *solver;
    double *x = upload(B, 4);
    OK(axeb_solver_create(&a, NULL, &solver));
    OK(axeb_solver_solve(solver, x, x, 1, AXEB_DEVICE));
    EXPECT(holds(x, X, NULL));
    axeb_solver_destroy(solver);
    a.columns = upload(outside, 3);
    FAILS(axeb_solver_create(&a, NULL, &solver), AXEB_BAD_INPUT, "columns[2] is 0");
}

static void copies_amplitudes_in_order(cudaStream_t stream) {
    const double flip[] = {0, 0, 1, 0, 1, 0, 0, 0}, flipped[] = {6, 8, 2, 4};
    const int32_t target = 0;
    axeb_options *options;
    axeb_state *state;
    axeb_gate *gate;
    OK(axeb_options_create(&options));
    OK(axeb_options_set_stream(options, stream));
    OK(axeb_state_create(AXEB_STATE_VECTOR, 1, AXEB_C64, options, &state));
    OK(axeb_gate_create(AXEB_DENSE_GATE, flip, 4, &target, 1, NULL, 0, &gate));
    double *x = upload(X, 4);
    scale<<<1, 4, 0, stream>>>(x, x, 2, 100000000);
    OK(axeb_state_write(state, 0, 2, x, AXEB_DEVICE));
    OK(axeb_state_apply(state, gate));
    OK(axeb_state_read(state, 0, 2, x, AXEB_DEVICE));
    EXPECT(holds(x, flipped, stream));
    axeb_gate_destroy(gate);
    axeb_state_destroy(state);
    axeb_options_destroy(options);
}

int main() {
    cudaStream_t stream;
    int32_t gpus;
    OK(axeb_gpu_count(&gpus));
    EXPECT(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    for (const char *method : {"auto", "bicgstab", "lu"}) {
        solves_in_order(stream, method);
        solves_in_order(NULL, method);
    }
    takes_wide_indices_from_one();
    copies_amplitudes_in_order(stream);
    puts("the C tests on a GPU pass");
}
