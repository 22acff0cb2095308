// Prints the milliseconds of an update and of a solve through the C interface, for comparison with `axeb bench A B --method METHOD`.
// The data are on the host, or if nvcc compiles it on a GPU.
//
//     cc -O2 bench/solve.c $(pkg-config --cflags --libs axeb) && ./a.out A B METHOD
//     nvcc -O2 -x cu bench/solve.c $(pkg-config --cflags --libs axeb) && ./a.out A B METHOD

#include <axeb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Each phase is repeated for about so long, as in `axeb bench`.
enum { PHASE_MS = 300, FEWEST_RUNS = 3, MOST_RUNS = 101 };

static void check(axeb_status status) {
    if (status != AXEB_OK) {
        fprintf(stderr, "axeb: %s\n", axeb_last_error());
        exit(EXIT_FAILURE);
    }
}

#ifdef __CUDACC__
static const axeb_location LOCATION = AXEB_DEVICE;

static void *copy_of(const void *data, size_t bytes) {
    void *copy = NULL;
    cudaMalloc(&copy, bytes);
    cudaMemcpy(copy, data, bytes, cudaMemcpyHostToDevice);
    return copy;
}

static axeb_status choose_device(axeb_options *options) {
    cudaSetDevice(0);
    return axeb_options_set_stream(options, NULL);
}

static void finish(void) { cudaStreamSynchronize(NULL); }
#else
static const axeb_location LOCATION = AXEB_HOST;

static void *copy_of(const void *data, size_t bytes) { return memcpy(malloc(bytes), data, bytes); }

static axeb_status choose_device(axeb_options *options) { return axeb_options_set(options, "device", "cpu"); }

static void finish(void) {}
#endif

static double now_ms(void) {
    struct timespec time;
    finish();
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * time.tv_sec + 1e-6 * time.tv_nsec;
}

static int compare(const void *a, const void *b) {
    const double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

// That of updates, or with a `b` that of solves.
static double median_ms(axeb_solver *solver, const void *values, const void *b, void *x) {
    double times[MOST_RUNS], total = 0;
    int runs = 0;
    while (runs < FEWEST_RUNS || (runs < MOST_RUNS && total < PHASE_MS)) {
        const double began = now_ms();
        check(b ? axeb_solver_solve(solver, b, x, 1, LOCATION) : axeb_solver_update(solver, values, LOCATION));
        times[runs] = now_ms() - began;
        total += times[runs++];
    }
    qsort(times, runs, sizeof *times, compare);
    return times[runs / 2];
}

int main(int count, char **arguments) {
    if (count != 4) {
        fputs("usage: solve A B METHOD\n", stderr);
        return EXIT_FAILURE;
    }
    axeb_matrix a;
    axeb_vectors b;
    axeb_file *files[2];
    axeb_options *options;
    axeb_solver *solver;
    check(axeb_read_matrix(arguments[1], &a, &files[0]));
    check(axeb_read_vectors(arguments[2], &b, &files[1]));
    if (b.rows != a.rows || a.scalar != AXEB_F64 || b.scalar != AXEB_F64) {
        fputs("A and B must be real, with as many rows\n", stderr);
        return EXIT_FAILURE;
    }
    check(axeb_options_create(&options));
    check(axeb_options_set(options, "method", arguments[3]));
    check(choose_device(options));
    check(axeb_solver_create(&a, options, &solver));

    const size_t block_size = a.block_size > 1 ? a.block_size : 1, bytes = a.rows * sizeof(double);
    void *values = copy_of(a.values, a.blocks * block_size * block_size * sizeof(double));
    void *given = copy_of(b.values, bytes), *x = copy_of(b.values, bytes);
    const double update = median_ms(solver, values, NULL, NULL);
    printf("%g %g\n", update, median_ms(solver, NULL, given, x));
    return EXIT_SUCCESS;
}
