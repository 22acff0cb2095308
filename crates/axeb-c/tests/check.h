// What the C tests share.

#include <axeb.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == AXEB_OK)
#define FAILS(call, status, message) EXPECT((call) == (status) && strstr(axeb_last_error(), message))

static void expect(int holds, const char *text, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\nlast error: %s\n", line, text, axeb_last_error());
        exit(EXIT_FAILURE);
    }
}

static int is_near(const double *found, const double *expected, int count) {
    for (int place = 0; place < count; place++) {
        if (!(fabs(found[place] - expected[place]) < 1e-6)) {
            return 0;
        }
    }
    return 1;
}

// A 4 x 4 matrix of three 2 x 2 blocks, with those of the first row out of order. Its rows are
// (4 1 1 0), (2 5 0 1), (0 0 3 1) and (0 0 2 4).
static const int32_t STARTS[] = {0, 2, 3}, COLUMNS[] = {1, 0, 1};
static const double BY_ROWS[] = {1, 0, 0, 1, 4, 1, 2, 5, 3, 1, 2, 4};
static const double BY_COLUMNS[] = {1, 0, 0, 1, 4, 2, 1, 5, 3, 2, 1, 4};
static const double X[] = {1, 2, 3, 4}, B[] = {9, 16, 13, 22};

static inline axeb_matrix blocks(void) {
    axeb_matrix a = {4, 3, STARTS, COLUMNS, BY_ROWS, 2, 0, 0, 0, 0, 0, 0};
    return a;
}
