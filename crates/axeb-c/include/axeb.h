// axeb: solves A x = b on NVIDIA GPUs, and on the CPU without one.
//
// A function that returns a status has left a message for axeb_last_error if that is not AXEB_OK.
// A handle may be used by one thread at a time. axeb keeps no pointer to an array after a call.
//
// Made by `cargo xtask header`.

#ifndef AXEB_H
#define AXEB_H

#include <stdint.h>

// The memory of what was read, in double precision.
typedef struct axeb_file axeb_file;

// An operator on some qubits.
typedef struct axeb_gate axeb_gate;

// A sum of gates: an observable, or the A of a solver.
typedef struct axeb_gate_sum axeb_gate_sum;

// How to solve. Handles copy what they need of it.
typedef struct axeb_options axeb_options;

// A preconditioner of a matrix.
typedef struct axeb_preconditioner axeb_preconditioner;

// A matrix, analysed and factored.
typedef struct axeb_solver axeb_solver;

// The state of some qubits. Qubit 0 is the least significant bit of an amplitude's index.
typedef struct axeb_state axeb_state;

// A triangular matrix, analysed.
typedef struct axeb_triangular axeb_triangular;

// How a call has ended.
typedef int32_t axeb_status;

// Overwrites y with the image of x, and returns 0, or anything else to end the solve. On a GPU it
// queues its work on the stream, and need not wait for it. It may be called on one of axeb's threads,
// but never on two at once.
typedef int32_t (*axeb_callback)(void *context, const void *x, void *y, void *stream);

// Where an array is.
typedef int32_t axeb_location;

// The type of values and vectors. A complex number is its real part, and then its imaginary part.
typedef int32_t axeb_scalar;

// The order of the values in a block.
typedef int32_t axeb_block_layout;

// The type of indices.
typedef int32_t axeb_index;

// A square matrix as CSR or BSR, in the caller's arrays. Columns may be unsorted, and duplicates are
// summed. Fields that are left 0 mean CSR of doubles on the host, with int32_t indices from 0.
typedef struct axeb_matrix {
  // The scalar rows.
  int64_t rows;
  // The stored blocks, which for CSR are the entries.
  int64_t blocks;
  // Where each block row starts, and where the last one ends.
  const void *row_starts;
  // The block column of each block.
  const void *columns;
  // The blocks, one after another.
  const void *values;
  // The rows of a block. 0 counts as 1.
  int32_t block_size;
  // The order within a block.
  axeb_block_layout block_layout;
  // The type of the values.
  axeb_scalar scalar;
  // The type of row_starts and columns.
  axeb_index index;
  // What those, and the rows in messages, count from: 0 or 1.
  int32_t index_base;
  // Where row_starts and columns are.
  axeb_location pattern_location;
  // Where the values are.
  axeb_location values_location;
} axeb_matrix;

// What stands in a solve for the matrix.
typedef int32_t axeb_operation;

// A determinant: (sign_real + i sign_imaginary) exp(logarithm).
typedef struct axeb_determinant {
  // The real part of a number of modulus 1.
  double sign_real;
  // Its imaginary part.
  double sign_imaginary;
  // The natural logarithm of the modulus.
  double logarithm;
} axeb_determinant;

// The signs of the eigenvalues of a symmetric or Hermitian matrix.
typedef struct axeb_inertia {
  // Those above 0.
  int64_t positive;
  // Those below.
  int64_t negative;
  // Those that are 0 to working precision.
  int64_t zero;
} axeb_inertia;

// A dense matrix in the caller's array. Fields that are left 0 mean doubles on the host, column by
// column and with no gaps.
typedef struct axeb_dense {
  // The number of rows.
  int64_t rows;
  // The number of columns.
  int64_t columns;
  // The entries.
  const void *values;
  // The scalars from the start of one column to that of the next, or of one row.
  int64_t stride;
  // 1 if the entries lie row by row.
  int32_t is_by_rows;
  // Their type.
  axeb_scalar scalar;
  // What pivots, and the rows in messages, count from: 0 or 1.
  int32_t index_base;
  // Where the entries are.
  axeb_location location;
} axeb_dense;

// Which triangle a matrix holds, and what to solve with. Fields that are left 0 mean L x = b.
typedef struct axeb_triangle {
  // 1 for the upper triangle.
  int32_t is_upper;
  // 1 to take the diagonal as ones, whatever is stored there.
  int32_t has_unit_diagonal;
  // 1 if the other side may hold anything. Otherwise a nonzero there is an error.
  int32_t ignores_other_side;
  // What to solve with.
  axeb_operation operation;
} axeb_triangle;

// Dense columns on the host, one after another.
typedef struct axeb_vectors {
  // The length of each.
  int64_t rows;
  // How many there are.
  int64_t count;
  // Their values.
  const void *values;
  // The type of those.
  axeb_scalar scalar;
} axeb_vectors;

// What the entries of a gate on k targets are. Matrices are given row by row.
typedef int32_t axeb_gate_form;

// What the amplitudes of n qubits stand for.
typedef int32_t axeb_state_kind;

// It succeeded. A solution has been checked against the true residual.
#define AXEB_OK 0

// No solution or figure was found that can be trusted. After a solve, x is the best found.
#define AXEB_NOT_SOLVED 1

// An argument, an option or a file is wrong.
#define AXEB_BAD_INPUT 2

// There is no usable GPU, or it failed.
#define AXEB_DEVICE_ERROR 3

// The host or the GPU has too little memory.
#define AXEB_OUT_OF_MEMORY 4

// The matrix is singular, or a part of it that had to be inverted.
#define AXEB_SINGULAR 5

// The matrix is not positive definite, where it must be.
#define AXEB_NOT_POSITIVE_DEFINITE 6

// A callback did not return 0.
#define AXEB_CALLBACK_FAILED 7

// axeb_solver_cancel was called.
#define AXEB_CANCELLED 8

// A fault in axeb. The handle should be destroyed.
#define AXEB_INTERNAL_ERROR 9

// double.
#define AXEB_F64 0

// float.
#define AXEB_F32 1

// Two doubles.
#define AXEB_C64 2

// Two floats.
#define AXEB_C32 3

// In the host's memory.
#define AXEB_HOST 0

// On the GPU of the handle's stream.
#define AXEB_DEVICE 1

// int32_t.
#define AXEB_I32 0

// int64_t.
#define AXEB_I64 1

// Row by row.
#define AXEB_ROW_MAJOR 0

// Column by column.
#define AXEB_COLUMN_MAJOR 1

// The matrix itself.
#define AXEB_PLAIN 0

// Its transpose.
#define AXEB_TRANSPOSE 1

// Its conjugate transpose.
#define AXEB_ADJOINT 2

// For a triangle only: L L' or U' U, the matrix of which it is a Cholesky factor.
#define AXEB_PAIR 3

// A matrix of 2^k rows.
#define AXEB_DENSE_GATE 0

// A diagonal of 2^k entries.
#define AXEB_DIAGONAL_GATE 1

// A diagonal with an entry for each basis state. It takes no targets or controls.
#define AXEB_WHOLE_DIAGONAL_GATE 2

// A matrix of 4^k rows, on the stacked columns of a density matrix. It takes no controls.
#define AXEB_SUPEROPERATOR 3

// The same from Kraus matrices of 2^k rows, one after another.
#define AXEB_KRAUS 4

// A vector of 2^n.
#define AXEB_STATE_VECTOR 0

// A matrix of 2^n rows, column after column.
#define AXEB_DENSITY_MATRIX 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's last call that failed. It lasts until the next one that fails.
const char *axeb_last_error(void);

// The version of the library, such as "0.1.0".
const char *axeb_version(void);

// Counts the NVIDIA GPUs. Where none can be used, it fails with the reason.
axeb_status axeb_gpu_count(int32_t *count);

// Makes the default options.
axeb_status axeb_options_create(struct axeb_options **options);

// Sets an option, with its name and value as on the command line: "rtol" and "1e-6".
axeb_status axeb_options_set(struct axeb_options *options, const char *name, const char *value);

// axeb_options_set for a number.
axeb_status axeb_options_set_number(struct axeb_options *options, const char *name, double value);

// Runs on the GPU of a cudaStream_t or CUstream, in order with its other work. Null is the default
// stream of the current context. The stream must outlive these options, and all that is made with them.
axeb_status axeb_options_set_stream(struct axeb_options *options,
                                    void *stream);

// Has a solver take A from a callback, whose vectors are at this location. The solver's matrix then
// serves only to make the preconditioner. A null function undoes it.
axeb_status axeb_options_set_operator(struct axeb_options *options,
                                      axeb_callback function,
                                      void *context,
                                      axeb_location location);

// The same for the caller's own preconditioner.
axeb_status axeb_options_set_preconditioner(struct axeb_options *options,
                                            axeb_callback function,
                                            void *context,
                                            axeb_location location);

// Copies columns n with A n = 0 from the host, which solutions are then orthogonal to. They follow one
// another, and have `length` scalars in all.
axeb_status axeb_options_set_nullspace(struct axeb_options *options,
                                       const void *columns,
                                       int64_t length,
                                       axeb_scalar scalar);

// The same for columns that A takes nearly to 0, such as the rigid motions of a solid. They are for amg.
axeb_status axeb_options_set_near_nullspace(struct axeb_options *options,
                                            const void *columns,
                                            int64_t length,
                                            axeb_scalar scalar);

// Copies from the host the weight of each equation in its cell's pressure equation. They are for cpr.
axeb_status axeb_options_set_pressure_weights(struct axeb_options *options,
                                              const void *weights,
                                              int64_t length,
                                              axeb_scalar scalar);

// Copies an order p from the host, counted as the matrix's indices are. A solver then factors A(p, p),
// and a triangle is taken as a factor of that.
axeb_status axeb_options_set_permutation(struct axeb_options *options,
                                         const int32_t *order,
                                         int64_t length);

// Copies from the host a partition for schwarz: a number from 0 up for the subdomain of each row, or of
// each block row.
axeb_status axeb_options_set_partition(struct axeb_options *options,
                                       const int32_t *parts,
                                       int64_t length);

// Frees options. Like every function that destroys, it takes null.
void axeb_options_destroy(struct axeb_options *options);

// Analyses and factors a matrix. The options may be null.
axeb_status axeb_solver_create(const struct axeb_matrix *matrix,
                               const struct axeb_options *options,
                               struct axeb_solver **solver);

// Makes a solver from the operator of the options, with no matrix.
axeb_status axeb_solver_create_matrix_free(int64_t rows,
                                           axeb_scalar scalar,
                                           const struct axeb_options *options,
                                           struct axeb_solver **solver);

// Takes new values, in the order of the first, and factors them.
axeb_status axeb_solver_update(struct axeb_solver *solver,
                               const void *values,
                               axeb_location location);

// axeb_solver_update for A + shift I.
axeb_status axeb_solver_update_shifted(struct axeb_solver *solver,
                                       const void *values,
                                       axeb_location location,
                                       double shift);

// Gives cpr the weight of each equation in its cell's pressure equation, from the next update on.
axeb_status axeb_solver_set_pressure_weights(struct axeb_solver *solver,
                                             const void *weights,
                                             axeb_location location);

// Solves A x = b for `count` columns that follow one another, and checks each. x may be b.
// It returns when x is ready, also on a GPU.
axeb_status axeb_solver_solve(struct axeb_solver *solver,
                              const void *b,
                              void *x,
                              int64_t count,
                              axeb_location location);

// axeb_solver_solve, starting from what x holds.
axeb_status axeb_solver_solve_from(struct axeb_solver *solver,
                                   const void *b,
                                   void *x,
                                   int64_t count,
                                   axeb_location location);

// axeb_solver_solve with the transpose or the adjoint, by a complete factor.
axeb_status axeb_solver_solve_with(struct axeb_solver *solver,
                                   axeb_operation operation,
                                   const void *b,
                                   void *x,
                                   int64_t count,
                                   axeb_location location);

// Ends the call that is running, or else the next. Any thread may call it at any time.
axeb_status axeb_solver_cancel(struct axeb_solver *solver);

// A number of the report, such as "iterations", "relative_residual" or "ms.solve". True is 1, false
// is 0, and a field that does not apply is NaN.
axeb_status axeb_solver_report_number(struct axeb_solver *solver, const char *name, double *value);

// A field of the report as text, such as "method" or "why", or with the name "" the whole as JSON.
// It lasts until the next call of this function on the solver.
axeb_status axeb_solver_report_text(struct axeb_solver *solver,
                                    const char *name,
                                    const char **value);

// Frees a solver.
void axeb_solver_destroy(struct axeb_solver *solver);

// The determinant. Like the next three, it needs a complete factor, which "auto" then turns to.
axeb_status axeb_solver_determinant(struct axeb_solver *solver,
                                    struct axeb_determinant *determinant);

// The inertia.
axeb_status axeb_solver_inertia(struct axeb_solver *solver, struct axeb_inertia *inertia);

// An estimate of the condition number in the 1-norm.
axeb_status axeb_solver_condition(struct axeb_solver *solver, double *condition);

// Writes the order of elimination to the host: an index for each row, counted as the matrix's are.
axeb_status axeb_solver_permutation(struct axeb_solver *solver, int32_t *order);

// Writes S = A22 - A21 inv(A11) A12, where block 2 is `count` unknowns, to the host as count x count
// scalars, column by column. The unknowns are on the host, and counted as the matrix's indices are.
axeb_status axeb_schur_complement(const struct axeb_matrix *matrix,
                                  const int32_t *unknowns,
                                  int64_t count,
                                  const struct axeb_options *options,
                                  void *complement);

// Factors a square dense matrix, by LU or Cholesky. Updates take values that lie as the first did.
axeb_status axeb_solver_create_dense(const struct axeb_dense *matrix,
                                     const struct axeb_options *options,
                                     struct axeb_solver **solver);

// Factors a dense matrix of any shape as LAPACK's getrf does, and writes the result to the host:
// rows x columns scalars, column by column, and min(rows, columns) pivots. A singular matrix is no
// error here: U then has 0 on its diagonal.
axeb_status axeb_lu(const struct axeb_dense *matrix,
                    const struct axeb_options *options,
                    void *factors,
                    int32_t *pivots);

// Makes one rank's part of a solver. The communicator is given as MPI_Comm_c2f(comm), and the library
// must have been built with MPI. The matrix has this rank's rows, which follow those of the rank before,
// with the columns of the whole matrix. Vectors have the same rows. All ranks make this call, and each
// update, solve and destroy, together; an error on one is returned on all.
axeb_status axeb_solver_create_distributed(int32_t communicator,
                                           const struct axeb_matrix *rows,
                                           const struct axeb_options *options,
                                           struct axeb_solver **solver);

// Analyses and factors a matrix: by block ILU(0), unless the option "precond" names another.
axeb_status axeb_preconditioner_create(const struct axeb_matrix *matrix,
                                       const struct axeb_options *options,
                                       struct axeb_preconditioner **preconditioner);

// Takes new values, in the order of the first, and factors them.
axeb_status axeb_preconditioner_update(struct axeb_preconditioner *preconditioner,
                                       const void *values,
                                       axeb_location location);

// As axeb_solver_set_pressure_weights.
axeb_status axeb_preconditioner_set_pressure_weights(struct axeb_preconditioner *preconditioner,
                                                     const void *weights,
                                                     axeb_location location);

// x = inv(M) b, for `count` columns. x may be b. On a GPU it is queued on the stream, and not waited for.
axeb_status axeb_preconditioner_apply(struct axeb_preconditioner *preconditioner,
                                      const void *b,
                                      void *x,
                                      int64_t count,
                                      axeb_location location);

// Frees a preconditioner.
void axeb_preconditioner_destroy(struct axeb_preconditioner *preconditioner);

// Analyses a triangular matrix, and takes its values.
axeb_status axeb_triangular_create(const struct axeb_matrix *matrix,
                                   const struct axeb_triangle *triangle,
                                   const struct axeb_options *options,
                                   struct axeb_triangular **triangular);

// Takes new values, in the order of the first.
axeb_status axeb_triangular_update(struct axeb_triangular *triangular,
                                   const void *values,
                                   axeb_location location);

// Solves for `count` columns, with no check of the residual. x may be b. On a GPU it is queued on the
// stream, and not waited for.
axeb_status axeb_triangular_solve(struct axeb_triangular *triangular,
                                  const void *b,
                                  void *x,
                                  int64_t count,
                                  axeb_location location);

// Frees it.
void axeb_triangular_destroy(struct axeb_triangular *triangular);

// Reads a square matrix from a file of any format, or makes that of "gallery:NAME". Its arrays last
// until `file` is destroyed.
axeb_status axeb_read_matrix(const char *path, struct axeb_matrix *matrix, struct axeb_file **file);

// The same for vectors, or for the right-hand sides that a file holds beside its matrix.
axeb_status axeb_read_vectors(const char *path,
                              struct axeb_vectors *vectors,
                              struct axeb_file **file);

// Writes vectors, whole or not at all, in the format of the extension: .mtx, .npy, .csv or .npz.
axeb_status axeb_write_vectors(const char *path, const struct axeb_vectors *vectors);

// Frees what was read.
void axeb_file_destroy(struct axeb_file *file);

// Copies `length` complex entries from the host, each a pair of doubles. targets[0] is the least significant
// bit of their index. The gate acts only where all controls are 1.
axeb_status axeb_gate_create(axeb_gate_form form,
                             const void *entries,
                             int64_t length,
                             const int32_t *targets,
                             int32_t target_count,
                             const int32_t *controls,
                             int32_t control_count,
                             struct axeb_gate **gate);

// Frees a gate. States and sums keep what they need of it. A wide gate has memory on the stream of the state
// that it was last applied to, so that stream must outlive it.
void axeb_gate_destroy(struct axeb_gate *gate);

// Makes a sum with no terms yet, on states of this kind and size.
axeb_status axeb_gate_sum_create(axeb_state_kind kind, int32_t qubits, struct axeb_gate_sum **sum);

// Adds (re + i im) times a gate.
axeb_status axeb_gate_sum_add(struct axeb_gate_sum *sum,
                              double re,
                              double im,
                              const struct axeb_gate *gate);

// Frees a sum.
void axeb_gate_sum_destroy(struct axeb_gate_sum *sum);

// Makes a matrix-free solver whose A is the sum as it now stands. The scalar is AXEB_C64 or AXEB_C32. The
// options may be null.
axeb_status axeb_solver_create_from_gates(const struct axeb_gate_sum *sum,
                                          axeb_scalar scalar,
                                          const struct axeb_options *options,
                                          struct axeb_solver **solver);

// Makes the state in which all qubits are 0. The scalar is AXEB_C64 or AXEB_C32. Of the options, which may be
// null, it takes the stream, "device", "threads" and "gpu-memory". A list of GPUs splits it.
axeb_status axeb_state_create(axeb_state_kind kind,
                              int32_t qubits,
                              axeb_scalar scalar,
                              const struct axeb_options *options,
                              struct axeb_state **state);

// The same, split over a power of two of ranks, whose communicator is given as MPI_Comm_c2f(comm). All
// make each call on it together, with the same gates.
axeb_status axeb_state_create_distributed(int32_t communicator,
                                          axeb_state_kind kind,
                                          int32_t qubits,
                                          axeb_scalar scalar,
                                          const struct axeb_options *options,
                                          struct axeb_state **state);

// Queues a gate. An operator U takes a density matrix X to U X U'.
axeb_status axeb_state_apply(struct axeb_state *state, const struct axeb_gate *gate);

// Runs the queue, and waits for it.
axeb_status axeb_state_synchronize(struct axeb_state *state);

// Drops the queue, and puts all qubits back to 0.
axeb_status axeb_state_reset(struct axeb_state *state);

// Gives the 2-norm of the amplitudes.
axeb_status axeb_state_norm(struct axeb_state *state, double *norm);

// Gives <state|other> as two doubles. For density matrices it is trace(state' other).
axeb_status axeb_state_inner_product(struct axeb_state *state,
                                     struct axeb_state *other,
                                     double *value);

// Gives <x|A|x> as two doubles, or for a density matrix trace(A X).
axeb_status axeb_state_expectation(struct axeb_state *state,
                                   const struct axeb_gate *gate,
                                   double *value);

// The same for a sum.
axeb_status axeb_state_expectation_of_sum(struct axeb_state *state,
                                          const struct axeb_gate_sum *sum,
                                          double *value);

// Gives the 2^count probabilities of the values of some qubits, of which the first is the least significant bit.
axeb_status axeb_state_probabilities(struct axeb_state *state,
                                     const int32_t *qubits,
                                     int32_t count,
                                     double *probabilities);

// Gives the first of the amplitudes that this rank has, and their number.
axeb_status axeb_state_own_range(struct axeb_state *state, int64_t *first, int64_t *count);

// Copies out `count` amplitudes from `first` on. Each rank may name any range, but on a GPU only its own. There
// the copy is queued on the stream, and not waited for.
axeb_status axeb_state_read(struct axeb_state *state,
                            int64_t first,
                            int64_t count,
                            void *amplitudes,
                            axeb_location location);

// Overwrites amplitudes in the same way.
axeb_status axeb_state_write(struct axeb_state *state,
                             int64_t first,
                             int64_t count,
                             const void *amplitudes,
                             axeb_location location);

// Overwrites `count` amplitudes from `first` on with those of another state from `source_first` on.
axeb_status axeb_state_copy(struct axeb_state *state,
                            int64_t first,
                            int64_t count,
                            struct axeb_state *source,
                            int64_t source_first);

// Frees a state.
void axeb_state_destroy(struct axeb_state *state);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* AXEB_H */
