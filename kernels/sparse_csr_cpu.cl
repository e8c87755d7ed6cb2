// CSR times dense, shaped for CPUs: a work-item takes a tile of rows and vectorises by hand.
// variant f32: -DF32
// variant f64: -DF64

#include "sparse_values.h"

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define VECTOR(lanes) JOIN(NUMBER, lanes)

// Defines spmv_INDEX, which does rows `first` to `last` for coordinates of type INDEX.
//
// Where rows are narrow, x stays in the cache and the matrix's own arrays set the pace. There it
// pays to read two halves of the tile in turn, which keeps more loads in flight, and to load x
// whole for eight consecutive columns. Where x misses the cache, both only get in the way.
#define DEFINE_SPMV(index)                                                                         \
  static inline number gather_##index(global const index *crd, global const number *values,        \
                                      global const number *x, ulong at, ulong end,                 \
                                      VECTOR(4) sums) {                                            \
    for (; at + 4 <= end; at += 4) {                                                               \
      VECTOR(4) xs = {x[crd[at]], x[crd[at + 1]], x[crd[at + 2]], x[crd[at + 3]]};                 \
      sums = fma(vload4(0, values + at), xs, sums);                                                \
    }                                                                                              \
    VECTOR(2) pair = sums.lo + sums.hi;                                                            \
    number sum = pair.x + pair.y;                                                                  \
    for (; at < end; at++) sum = fma(values[at], x[crd[at]], sum);                                 \
    return sum;                                                                                    \
  }                                                                                                \
                                                                                                   \
  static inline number runs_##index(global const index *crd, global const number *values,          \
                                    global const number *x, ulong at, ulong end) {                 \
    VECTOR(8) sums = 0;                                                                            \
    for (; at + 8 <= end && (ulong)crd[at] + 7 == crd[at + 7]; at += 8) {                          \
      index##8 gaps = (vload8(0, crd + at) - crd[at]) ^ (index##8)(0, 1, 2, 3, 4, 5, 6, 7);        \
      index##4 four = gaps.lo | gaps.hi;                                                           \
      index##2 two = four.lo | four.hi;                                                            \
      if (two.x | two.y) break;                                                                    \
      sums = fma(vload8(0, values + at), vload8(0, x + crd[at]), sums);                            \
    }                                                                                              \
    return gather_##index(crd, values, x, at, end, sums.lo + sums.hi);                             \
  }                                                                                                \
                                                                                                   \
  static inline void spmv_##index(input a_pos, uint a_pos_width, global const index *crd,          \
                                  global const number *values, global const number *x,             \
                                  global number *y, ulong first, ulong last, ulong paired) {       \
    ulong at = POSITION(a, first), far = POSITION(a, first + paired);                              \
    for (ulong row = first; row < first + paired; row++) {                                         \
      ulong end = POSITION(a, row + 1), far_end = POSITION(a, row + paired + 1);                   \
      y[row] += runs_##index(crd, values, x, at, end);                                             \
      y[row + paired] += runs_##index(crd, values, x, far, far_end);                               \
      at = end, far = far_end;                                                                     \
    }                                                                                              \
    for (ulong row = first + 2 * paired; row < last; row++) {                                      \
      ulong end = POSITION(a, row + 1);                                                            \
      y[row] += gather_##index(crd, values, x, far, end, 0);                                       \
      far = end;                                                                                   \
    }                                                                                              \
  }

DEFINE_SPMV(ushort)
DEFINE_SPMV(uint)
DEFINE_SPMV(ulong)

// y += A x
CPU_KERNEL void spmv(CSR(a), ulong rows, ulong tile_work, global const number *x, global number *y) {
  ulong first = first_row_of_tile(a_pos, a_pos_width, rows, tile_work, get_group_id(0));
  ulong last = first_row_of_tile(a_pos, a_pos_width, rows, tile_work, get_group_id(0) + 1);
  if (first >= last) return;
  // The middle row speaks for the tile.
  ulong begin = POSITION(a, (first + last) / 2), end = POSITION(a, (first + last) / 2 + 1);
  bool narrow = begin + 4 <= end && COORDINATE(a, end - 1) - COORDINATE(a, begin) < 16384;
  ulong paired = narrow ? (last - first) / 2 : 0;
  // Halves that lie a whole number of pages apart would compete for the same cache sets.
  if (paired > 1024) paired -= (paired - 85) % 256;
#define SPMV(index)                                                                                \
  spmv_##index(a_pos, a_pos_width, (global const index *)a_crd, (global const number *)a_values,   \
               x, y, first, last, paired)
  if (a_crd_width == 4) SPMV(uint);
  else if (a_crd_width == 8) SPMV(ulong);
  else SPMV(ushort);
}

// Adds to `count` vectors of `lanes` columns of one row of C, keeping the sums in registers.
#define PANEL(count, lanes)                                                                        \
  for (; column + count * lanes <= n; column += count * lanes) {                                   \
    VECTOR(lanes) sums[count];                                                                     \
    _Pragma("unroll") for (uint v = 0; v < count; v++) sums[v] = vload##lanes(v, c_row + column);  \
    for (ulong at = begin; at < end; at++) {                                                       \
      global const number *b_row = b + COORDINATE(a, at) * n + column;                             \
      VECTOR(lanes) value = values[at];                                                            \
      _Pragma("unroll") for (uint v = 0; v < count; v++)                                           \
        sums[v] = fma(value, vload##lanes(v, b_row), sums[v]);                                     \
    }                                                                                              \
    _Pragma("unroll") for (uint v = 0; v < count; v++) vstore##lanes(sums[v], v, c_row + column);  \
  }

// C += A B, where B and C are row-major with n columns.
CPU_KERNEL void spmm(CSR(a), ulong rows, ulong tile_work, global const number *b, global number *c,
                     ulong n) {
  global const number *values = (global const number *)a_values;
  ulong first = first_row_of_tile(a_pos, a_pos_width, rows, tile_work, get_group_id(0));
  ulong last = first_row_of_tile(a_pos, a_pos_width, rows, tile_work, get_group_id(0) + 1);
  for (ulong row = first; row < last; row++) {
    ulong begin = POSITION(a, row), end = POSITION(a, row + 1), column = 0;
    global number *c_row = c + row * n;
#ifdef F32
    PANEL(4, 16)
#endif
    PANEL(2, 16)
    PANEL(1, 16)
    PANEL(1, 8)
    PANEL(1, 4)
    PANEL(1, 2)
    if (column < n) {
      number sum = c_row[column];
      for (ulong at = begin; at < end; at++)
        sum = fma(values[at], b[COORDINATE(a, at) * n + column], sum);
      c_row[column] = sum;
    }
  }
}
