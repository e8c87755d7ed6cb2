// CSR times CSR, shaped for CPUs. Each worker has a dense row of its own, in zeroed scratch memory,
// and takes batches of rows from a shared counter.
// variant f32: -DF32
// variant f64: -DF64

#include "sparse_values.h"

// Sets `counts[row]` to the number of entries in that row of A B.
// `marks` has `stride` words for each worker: the last row, plus one, that reached each column.
CPU_KERNEL void count_rows(CSR(a), CSR(b), ulong rows, ulong batch, global uint *next_batch,
                           global uint *marks, ulong stride, global ulong *counts) {
  (void)a_values, (void)b_values;
  marks += get_group_id(0) * stride;
  for (ulong first; (first = atomic_inc(next_batch) * batch) < rows;) {
    for (ulong row = first, last = min(first + batch, rows); row < last; row++) {
      uint mark = (uint)row + 1;
      ulong count = 0;
      for (ulong i = POSITION(a, row), i_end = POSITION(a, row + 1); i < i_end; i++) {
        ulong inner = COORDINATE(a, i);
        for (ulong j = POSITION(b, inner), j_end = POSITION(b, inner + 1); j < j_end; j++) {
          ulong column = COORDINATE(b, j);
          count += marks[column] != mark;
          marks[column] = mark;
        }
      }
      counts[row] = count;
    }
  }
}

static ulong lowest_bit(ulong word) { return popcount(~word & (word - 1)); }

// Writes the coordinates and values of C = A B, whose positions are known.
// The columns that a row reaches are kept in a bitmap of three levels, where a bit says that a word
// of the level below is not zero. Walking it gives them in order with no sort, and clears it.
// `sums` has `stride` values for each worker, and `bitmaps` the three levels for that many columns.
CPU_KERNEL void fill_rows(CSR(a), CSR(b), CSR_OUTPUT(c), ulong rows, ulong batch,
                          global uint *next_batch, global number *sums, ulong stride,
                          global ulong *bitmaps, ulong bitmap_stride) {
  ulong top_words = (stride >> 18) + 1;
  global ulong *top = bitmaps + get_group_id(0) * bitmap_stride;
  global ulong *middle = top + top_words;
  global ulong *bottom = middle + (stride >> 12) + 1;
  sums += get_group_id(0) * stride;
  for (ulong first; (first = atomic_inc(next_batch) * batch) < rows;) {
    for (ulong row = first, last = min(first + batch, rows); row < last; row++) {
      for (ulong i = POSITION(a, row), i_end = POSITION(a, row + 1); i < i_end; i++) {
        ulong inner = COORDINATE(a, i);
        number value = ((global const number *)a_values)[i];
        for (ulong j = POSITION(b, inner), j_end = POSITION(b, inner + 1); j < j_end; j++) {
          ulong column = COORDINATE(b, j);
          sums[column] = fma(value, ((global const number *)b_values)[j], sums[column]);
          ulong word = bottom[column >> 6], bit = 1ul << (column & 63);
          if (word & bit) continue;
          bottom[column >> 6] = word | bit;
          middle[column >> 12] |= 1ul << (column >> 6 & 63);
          top[column >> 18] |= 1ul << (column >> 12 & 63);
        }
      }
      ulong at = POSITION(c, row), end = POSITION(c, row + 1);
      for (ulong t = 0; at < end && t < top_words; t++) {
        for (ulong high = top[t]; high; high &= high - 1) {
          ulong m = t << 6 | lowest_bit(high);
          for (ulong mid = middle[m]; mid; mid &= mid - 1) {
            ulong w = m << 6 | lowest_bit(mid);
            for (ulong low = bottom[w]; low; low &= low - 1) {
              ulong column = w << 6 | lowest_bit(low);
              store_index(c_crd, c_crd_width, at, column);
              ((global number *)c_values)[at++] = sums[column];
              sums[column] = 0;
            }
            bottom[w] = 0;
          }
          middle[m] = 0;
        }
        top[t] = 0;
      }
    }
  }
}
