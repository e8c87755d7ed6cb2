// CSR times dense, shaped for GPUs: a work-group takes a tile of rows, and neighbouring work-items
// read neighbouring memory. How many of them share a row follows the rows of that tile, so neither
// a skewed matrix nor one very long row needs a pass of analysis.
// variant f32: -DF32
// variant f64: -DF64

#include "sparse_values.h"

// The work-group's size is a power of two, and at most this.
#define MAX_GROUP 256
// The most columns of C that one work-item keeps.
#define MAX_REPEAT 4

// C += A B for rows `first` to `last`. `width` work-items lie side by side along C's columns, each
// with `repeat` of them; a team of such strips shares a row's entries. `width` is a power of two.
static inline __attribute__((always_inline)) void
multiply_rows(CSR(a), ulong first, ulong last, global const number *b, global number *c, ulong n,
              uint width, uint repeat, local number *partial) {
  uint item = get_local_id(0), strips = get_local_size(0) / width, strip = item / width;
  ulong average = (POSITION(a, last) - POSITION(a, first)) / (last - first);
  uint team = 1;
  while (team < strips && 2 * team <= average &&
         (4 * team * width <= average || 2 * team * (last - first) <= strips))
    team *= 2;
  uint member = strip & (team - 1);
  ulong column = get_group_id(1) * width * repeat + (item & (width - 1));

  for (ulong base = first; base < last; base += strips / team) {
    ulong row = base + strip / team;
    number sums[MAX_REPEAT] = {0};
    if (row < last) {
      for (ulong at = POSITION(a, row) + member, end = POSITION(a, row + 1); at < end; at += team) {
        number value = ((global const number *)a_values)[at];
        global const number *b_row = b + COORDINATE(a, at) * n + column;
#pragma unroll
        for (uint r = 0; r < MAX_REPEAT; r++)
          if (r < repeat && column + r * width < n) sums[r] = fma(value, b_row[r * width], sums[r]);
      }
    }
    for (uint step = team / 2; step > 0; step /= 2) {
#pragma unroll
      for (uint r = 0; r < MAX_REPEAT; r++)
        if (r < repeat) partial[r * MAX_GROUP + item] = sums[r];
      barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
      for (uint r = 0; r < MAX_REPEAT; r++)
        if (r < repeat && member < step) sums[r] += partial[r * MAX_GROUP + item + step * width];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (uint r = 0; r < MAX_REPEAT; r++)
      if (r < repeat && row < last && member == 0 && column + r * width < n)
        c[row * n + column + r * width] += sums[r];
  }
}

static inline __attribute__((always_inline)) void
multiply_tile(CSR(a), ulong rows, ulong tile_work, global const number *b, global number *c,
              ulong n, uint width, uint repeat, local number *partial) {
  ulong first = first_row_of_tile(a_pos, a_pos_width, rows, tile_work, get_group_id(0));
  ulong last = first_row_of_tile(a_pos, a_pos_width, rows, tile_work, get_group_id(0) + 1);
  while (first < last) {
    // A long last row gets a turn of its own, and so the whole work-group.
    bool apart = last - first > 1 && POSITION(a, last) - POSITION(a, last - 1) > tile_work / 4;
    ulong stop = apart ? last - 1 : last;
    multiply_rows(PASS_CSR(a), first, stop, b, c, n, width, repeat, partial);
    first = stop;
  }
}

// y += A x
kernel void spmv(CSR(a), ulong rows, ulong tile_work, global const number *x, global number *y) {
  local number partial[MAX_GROUP];
  multiply_tile(PASS_CSR(a), rows, tile_work, x, y, 1, 1, 1, partial);
}

// C += A B, where B and C are row-major with n columns. The grid's second dimension runs over
// panels of MAX_REPEAT × `width` columns.
kernel void spmm(CSR(a), ulong rows, ulong tile_work, global const number *b, global number *c,
                 ulong n, uint width) {
  local number partial[MAX_REPEAT * MAX_GROUP];
  multiply_tile(PASS_CSR(a), rows, tile_work, b, c, n, width, MAX_REPEAT, partial);
}
