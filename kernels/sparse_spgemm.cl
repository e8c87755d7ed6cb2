// CSR times CSR for any value type and any number of columns, shaped for GPUs: a work-group takes a
// row at a time, with a hash table that is only as large as that row needs.
// variant floats: -DFLOATS
// variant f64: -DF64
// variant integers: -DINTEGERS

#include "sparse_values.h"

#define EMPTY 0xffffffffu
#define SYNCHRONIZE() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define SHARE(at, begin, end) \
  for (ulong at = (begin) + get_local_id(0), stop = (end); at < stop; at += get_local_size(0))

// Sets `bounds[row]` to the most entries that the row of A B can have, and `findings[0]` to the
// largest. Sets `findings[1]` if a row of B might hold a column twice.
kernel void bound_rows(CSR(a), CSR(b), ulong rows, ulong b_rows, ulong most, global uint *bounds,
                       global uint *findings) {
  (void)a_values, (void)b_values;
  ulong row = get_global_id(0);
  if (row < rows) {
    ulong products = 0;
    for (ulong i = POSITION(a, row), end = POSITION(a, row + 1); i < end; i++) {
      ulong inner = COORDINATE(a, i);
      products += POSITION(b, inner + 1) - POSITION(b, inner);
    }
    uint bound = (uint)min(products, most);
    bounds[row] = bound;
    atomic_max(findings, bound);
  }
  if (row < b_rows)
    for (ulong j = POSITION(b, row) + 1, end = POSITION(b, row + 1); j < end; j++)
      if (COORDINATE(b, j - 1) >= COORDINATE(b, j)) findings[1] = 1;
}

// Counts in `found` the columns that a row reaches and, given `c_crd`, lists them from `start` on.
// A slot holds a column or, if columns are too `wide` for that, the place of one in B.
static inline __attribute__((always_inline)) void
find_columns(CSR(a), CSR(b), ulong row, uint bound, uint wide, global uint *table, local uint *found,
             bool list, output c_crd, uint c_crd_width, ulong start) {
  (void)a_values, (void)b_values;
  // At most half of the slots fill, so probing ends.
  uint bits = 33 - clz(bound), mask = EMPTY >> (32 - bits);
  SHARE(slot, 0, (ulong)mask + 1) table[slot] = EMPTY;
  if (get_local_id(0) == 0) *found = 0;
  SYNCHRONIZE();
  for (ulong i = POSITION(a, row), end = POSITION(a, row + 1); i < end; i++) {
    ulong inner = COORDINATE(a, i);
    SHARE(j, POSITION(b, inner), POSITION(b, inner + 1)) {
      ulong column = COORDINATE(b, j);
      for (uint slot = column * 0x9e3779b97f4a7c15 >> (64 - bits);; slot = (slot + 1) & mask) {
        uint held = atomic_cmpxchg(table + slot, EMPTY, (uint)(wide ? j : column));
        if (held == EMPTY) {
          uint place = atomic_inc(found);
          if (list) store_index(c_crd, c_crd_width, start + place, column);
          break;
        }
        if ((wide ? COORDINATE(b, held) : held) == column) break;
      }
    }
  }
  SYNCHRONIZE();
}

// A bitonic sort in the form where every comparison ascends, which suits any length.
static inline __attribute__((always_inline)) void sort(output crd, uint width, ulong count) {
  for (ulong size = 2; size / 2 < count; size *= 2) {
    for (ulong step = size / 2; step > 0; step /= 2) {
      SHARE(at, 0, count) {
        ulong partner = at ^ (step == size / 2 ? size - 1 : step);
        if (partner <= at || partner >= count) continue;
        ulong low = load_index(crd, width, at), high = load_index(crd, width, partner);
        if (low > high) store_index(crd, width, at, high), store_index(crd, width, partner, low);
      }
      SYNCHRONIZE();
    }
  }
}

// Sets `counts[row]` for the rows whose bound is at least `low` and below `high`, a power of two.
// `tables` has 2 × `high` slots for each work-group.
kernel void count_rows(CSR(a), CSR(b), ulong rows, global const uint *bounds, ulong low, ulong high,
                       uint wide, global uint *tables, global ulong *counts) {
  local uint found;
  global uint *table = tables + get_group_id(0) * 2 * high;
  for (ulong row = get_group_id(0); row < rows; row += get_num_groups(0)) {
    uint bound = bounds[row];
    if (bound < low || bound >= high) continue;
    find_columns(PASS_CSR(a), PASS_CSR(b), row, bound, wide, table, &found, false, 0, 0, 0);
    if (get_local_id(0) == 0) counts[row] = found;
  }
}

// Writes the coordinates and values of the same rows of C. `adders` work-items share a row of B,
// which is safe only if its columns differ; products are added in the order of A's row.
kernel void fill_rows(CSR(a), CSR(b), CSR_OUTPUT(c), ulong rows, global const uint *bounds,
                      ulong low, ulong high, uint wide, global uint *tables, uint adders, uint type,
                      uint c_type) {
  local uint found;
  global uint *table = tables + get_group_id(0) * 2 * high;
  // Once the columns are listed, the table's memory holds their sums.
  global number *sums = (global number *)table;
  for (ulong row = get_group_id(0); row < rows; row += get_num_groups(0)) {
    uint bound = bounds[row];
    if (bound < low || bound >= high) continue;
    ulong start = POSITION(c, row), count = POSITION(c, row + 1) - start;
    output columns = c_crd + start * c_crd_width;
    find_columns(PASS_CSR(a), PASS_CSR(b), row, bound, wide, table, &found, true, c_crd,
                 c_crd_width, start);
    sort(columns, c_crd_width, count);
    SHARE(at, 0, count) sums[at] = 0;
    SYNCHRONIZE();
    for (ulong i = POSITION(a, row), end = POSITION(a, row + 1); i < end; i++) {
      ulong inner = COORDINATE(a, i), j_end = get_local_id(0) < adders ? POSITION(b, inner + 1) : 0;
      number value = load_value(a_values, type, i);
      for (ulong j = POSITION(b, inner) + get_local_id(0); j < j_end; j += adders) {
        ulong column = COORDINATE(b, j), at = 0;
        for (ulong rest = count; rest > 1; rest -= rest / 2)
          if (load_index(columns, c_crd_width, at + rest / 2) <= column) at += rest / 2;
        sums[at] = multiply_add(value, load_value(b_values, type, j), sums[at]);
      }
      SYNCHRONIZE();
    }
    SHARE(at, 0, count) store_value(c_values, c_type, start + at, sums[at]);
    SYNCHRONIZE();
  }
}
