// Rearranges matrices without looking at their values: any format into CSR, and dense transposes.
// A work-item takes `span` consecutive items, which is long on a CPU and short on a GPU.

#include "sparse_indices.h"

#define SPAN(count) \
  ulong begin = min(get_global_id(0) * span, count), end = min(begin + span, count)

static void move_value(output to, ulong to_at, input from, ulong from_at, uint size) {
  if (size == 1) to[to_at] = from[from_at];
  else store_index(to, size, to_at, load_index(from, size, from_at));
}

// Writes the transpose of a row-major matrix whose values have `size` bytes.
// A span runs down one column, and the next work-item has the next column.
kernel void transpose(input from, output to, ulong rows, ulong columns, uint size, ulong span) {
  ulong column = get_global_id(0) % columns, begin = get_global_id(0) / columns * span;
  for (ulong row = begin, end = min(begin + span, rows); row < end; row++)
    move_value(to, column * rows + row, from, row * columns + column, size);
}

// Writes both coordinates of every entry of a COO matrix, whose arrays have `stride` indices
// between one entry and the next.
kernel void list_coordinates(input rows, input columns, uint from_width, ulong stride,
                             ulong entries, output to_rows, output to_columns, uint width,
                             ulong span) {
  SPAN(entries);
  for (ulong at = begin; at < end; at++) {
    store_index(to_rows, width, at, load_index(rows, from_width, at * stride));
    store_index(to_columns, width, at, load_index(columns, from_width, at * stride));
  }
}

// The same for every stored value of a compressed matrix, with `rows` rows of blocks. Arrays may
// be longer than their positions say; what lies outside gets the coordinates `absent`.
kernel void list_entries(input a_pos, uint a_pos_width, input a_crd, uint a_crd_width, ulong rows,
                         ulong blocks, ulong block_rows, ulong block_columns, ulong absent,
                         output to_rows, output to_columns, uint width, ulong span) {
  SPAN(blocks);
  // How many positions are at or before the block: one more than its row.
  ulong passed = 0;
  for (ulong block = begin, at = begin * block_rows * block_columns; block < end; block++) {
    // The next row is the usual answer; a search keeps a run of empty rows from costing its length.
    for (ulong high = rows + 1, tries = 0; passed < high; tries++) {
      ulong probe = tries < 2 ? passed : (passed + high) / 2;
      if (POSITION(a, probe) <= block) passed = probe + 1;
      else high = probe;
    }
    bool present = passed > 0 && passed <= rows;
    ulong row = (passed - 1) * block_rows, column = COORDINATE(a, block) * block_columns;
    for (ulong i = 0; i < block_rows; i++) {
      for (ulong j = 0; j < block_columns; j++, at++) {
        store_index(to_rows, width, at, present ? row + i : absent);
        store_index(to_columns, width, at, present ? column + j : absent);
      }
    }
  }
}

// Sets `disorder` unless the entries are already in order of their rows.
kernel void find_disorder(input rows, uint width, ulong entries, global uint *disorder, ulong span) {
  SPAN(entries);
  for (ulong at = max(begin, 1ul); at < end; at++) {
    if (load_index(rows, width, at - 1) > load_index(rows, width, at)) {
      *disorder = 1;
      return;
    }
  }
}

// One pass of a stable radix sort by row is `count_digits`, a scan of `table`, and `scatter`.
// `table` has a count for each digit and work-item, by digit. `counters` is the same by work-item,
// so that two cores never count in one cache line.
kernel void count_digits(input rows, uint width, ulong entries, global const uint *disorder,
                         uint shift, ulong digits, global ulong *counters, global ulong *table,
                         ulong span) {
  SPAN(entries);
  if (begin == end || !*disorder) return;
  ulong item = get_global_id(0), items = (entries + span - 1) / span;
  counters += item * digits;
  for (ulong digit = 0; digit < digits; digit++) counters[digit] = 0;
  for (ulong at = begin; at < end; at++)
    counters[load_index(rows, width, at) >> shift & (digits - 1)]++;
  for (ulong digit = 0; digit < digits; digit++) table[digit * items + item] = counters[digit];
}

kernel void scatter(input rows, input columns, input values, output to_rows, output to_columns,
                    output to_values, uint width, uint size, ulong entries,
                    global const uint *disorder, uint shift, ulong digits, global ulong *counters,
                    global const ulong *table, ulong span) {
  SPAN(entries);
  if (begin == end || !*disorder) return;
  ulong item = get_global_id(0), items = (entries + span - 1) / span;
  counters += item * digits;
  for (ulong digit = 0; digit < digits; digit++) counters[digit] = table[digit * items + item];
  for (ulong at = begin; at < end; at++) {
    ulong row = load_index(rows, width, at), to = counters[row >> shift & (digits - 1)]++;
    store_index(to_rows, width, to, row);
    store_index(to_columns, width, to, load_index(columns, width, at));
    move_value(to_values, to, values, at, size);
  }
}

// Writes the `count` + 1 positions of entries that are in order of their rows.
kernel void find_positions(input rows, uint width, ulong entries, ulong count, output pos,
                           ulong span) {
  SPAN(entries + 1);
  for (ulong at = begin; at < end; at++) {
    ulong first = at == 0 ? 0 : load_index(rows, width, at - 1) + 1;
    ulong last = at == entries ? count : min(load_index(rows, width, at), count);
    for (ulong row = first; row <= last; row++) store_index(pos, width, row, at);
  }
}

// An exclusive scan is `sum_spans`, then `scan_spans`, which also writes the total after the rest.
kernel void sum_spans(global const ulong *counts, ulong count, global ulong *sums, ulong span) {
  SPAN(count);
  ulong sum = 0;
  for (ulong at = begin; at < end; at++) sum += counts[at];
  if (begin < end) sums[get_global_id(0)] = sum;
}

// `to` may be `counts` itself.
kernel void scan_spans(global const ulong *counts, ulong count, global const ulong *sums, output to,
                       uint width, ulong span) {
  SPAN(count);
  if (begin == end) return;
  ulong sum = 0;
  for (ulong item = 0; item < get_global_id(0); item++) sum += sums[item];
  for (ulong at = begin; at < end; at++) {
    ulong next = sum + counts[at];
    store_index(to, width, at, sum);
    sum = next;
  }
  if (end == count) store_index(to, width, count, sum);
}
