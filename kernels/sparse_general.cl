// Products for any value type and any device: one work-item for each element of the result.
// `type` is the type of both factors, and `c_type` that of the result. Dense operands are row-major.
// variant floats: -DFLOATS
// variant f64: -DF64
// variant integers: -DINTEGERS

#include "sparse_values.h"

#ifndef F64
// C += A B, where B and C have n columns. In f64 the tuned kernels always do this.
kernel void spmm(CSR(a), ulong rows, input b, output c, ulong n, uint type, uint c_type) {
  ulong element = get_global_id(0), row = element / n, column = element % n;
  if (row >= rows) return;
  number sum = 0;
  for (ulong at = POSITION(a, row), end = POSITION(a, row + 1); at < end; at++)
    sum = multiply_add(load_value(a_values, type, at),
                       load_value(b, type, COORDINATE(a, at) * n + column), sum);
  add_value(c, c_type, element, sum);
}
#endif

// Adds to each stored value of C the product of a row of A and a row of B's transpose, both of
// length k. C's entries are given as `list_entries` gives them.
kernel void sddmm(input entry_rows, input entry_columns, uint width, ulong entries, ulong rows,
                  input a, input b_transposed, output c, ulong k, uint type, uint c_type) {
  ulong entry = get_global_id(0);
  if (entry >= entries) return;
  ulong row = load_index(entry_rows, width, entry), column = load_index(entry_columns, width, entry);
  if (row >= rows) return;
  number sum = 0;
  for (ulong i = 0; i < k; i++)
    sum = multiply_add(load_value(a, type, row * k + i),
                       load_value(b_transposed, type, column * k + i), sum);
  add_value(c, c_type, entry, sum);
}

// C += A B, where A is `rows` × k with its zeros in place, and B is k × n. As in any sparse
// product, an absent entry adds nothing, even against an infinity.
kernel void two_of_four_spmm(input a, ulong rows, ulong k, input b, output c, ulong n, uint type,
                             uint c_type) {
  ulong element = get_global_id(0), row = element / n, column = element % n;
  if (row >= rows) return;
  number sum = 0;
  for (ulong i = 0; i < k; i++) {
    number value = load_value(a, type, row * k + i);
    if (value != 0) sum = multiply_add(value, load_value(b, type, i * n + column), sum);
  }
  add_value(c, c_type, element, sum);
}

// A value's magnitude as an integer of the same order. A NaN is the largest, so it is kept.
static ulong magnitude(number value) {
#if defined(INTEGERS)
  return (int)value < 0 ? -value : value;
#elif defined(F64)
  return as_ulong(value) & 0x7fffffffffffffff;
#else
  return as_uint(value) & 0x7fffffff;
#endif
}

// Keeps the two largest magnitudes in each aligned four of a row, and the earlier among equals.
// Element (row, i) is at row × `row_stride` + i × `stride`.
kernel void prune(output a, ulong rows, ulong k, ulong row_stride, ulong stride, uint type) {
  ulong fours = (k + 3) / 4, row = get_global_id(0) / fours, first = get_global_id(0) % fours * 4;
  if (row >= rows) return;
  ulong start = row * row_stride + first * stride, count = min(k - first, 4ul);
  ulong best = 0, second = 0, best_at = 4, second_at = 4;
  for (ulong i = 0; i < count; i++) {
    ulong size = magnitude(load_value(a, type, start + i * stride)) + 1;
    if (size > best) second = best, second_at = best_at, best = size, best_at = i;
    else if (size > second) second = size, second_at = i;
  }
  for (ulong i = 0; i < count; i++)
    if (i != best_at && i != second_at) store_value(a, type, start + i * stride, 0);
}
