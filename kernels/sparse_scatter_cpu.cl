// SpMV on CPUs for entries that do not come row by row. Sorting them would cost twenty times the
// product, so each worker scatters its share into a zeroed vector of its own, and those are added.
// `sums` has `stride` values for each worker.
// variant floats: -DFLOATS
// variant f64: -DF64
// variant integers: -DINTEGERS

#include "sparse_values.h"

// For COO, whose arrays have `step` indices between one entry and the next.
CPU_KERNEL void scatter_entries(input rows, input columns, uint width, ulong step, input values,
                                ulong entries, input x, uint type, global number *sums,
                                ulong stride, ulong share) {
  sums += get_group_id(0) * stride;
  for (ulong at = get_group_id(0) * share, end = min(at + share, entries); at < end; at++) {
    global number *sum = sums + load_index(rows, width, at * step);
    number factor = load_value(x, type, load_index(columns, width, at * step));
    *sum = multiply_add(load_value(values, type, at), factor, *sum);
  }
}

// For arrays that run over the columns.
CPU_KERNEL void scatter_columns(CSR(a), ulong columns, input x, uint type, global number *sums,
                                ulong stride, ulong share) {
  ulong first = first_row_of_tile(a_pos, a_pos_width, columns, share, get_group_id(0));
  ulong last = first_row_of_tile(a_pos, a_pos_width, columns, share, get_group_id(0) + 1);
  sums += get_group_id(0) * stride;
  for (ulong column = first; column < last; column++) {
    number factor = load_value(x, type, column);
    for (ulong at = POSITION(a, column), end = POSITION(a, column + 1); at < end; at++) {
      global number *sum = sums + COORDINATE(a, at);
      *sum = multiply_add(load_value(a_values, type, at), factor, *sum);
    }
  }
}

CPU_KERNEL void add_sums(global const number *sums, ulong stride, ulong workers, output y,
                         uint type, ulong rows, ulong span) {
  for (ulong row = get_group_id(0) * span, end = min(row + span, rows); row < end; row++) {
    number sum = 0;
    for (ulong worker = 0; worker < workers; worker++) sum += sums[worker * stride + row];
    add_value(y, type, row, sum);
  }
}
