// Positions and coordinates. Their width, 2, 4 or 8 bytes, is a run-time argument, so that the
// nine combinations need no variants.

typedef global const uchar *input;
typedef global uchar *output;

static inline ulong load_index(input array, uint width, ulong at) {
  if (width == 4) return ((global const uint *)array)[at];
  if (width == 8) return ((global const ulong *)array)[at];
  return ((global const ushort *)array)[at];
}

static inline void store_index(output array, uint width, ulong at, ulong index) {
  if (width == 4) ((global uint *)array)[at] = (uint)index;
  else if (width == 8) ((global ulong *)array)[at] = index;
  else ((global ushort *)array)[at] = (ushort)index;
}

// The parameters of a CSR matrix, in the order that src/sparse/arguments.rs gives them.
#define CSR(m) input m##_pos, uint m##_pos_width, input m##_crd, uint m##_crd_width, input m##_values
#define CSR_OUTPUT(m) \
  output m##_pos, uint m##_pos_width, output m##_crd, uint m##_crd_width, output m##_values
#define PASS_CSR(m) m##_pos, m##_pos_width, m##_crd, m##_crd_width, m##_values
#define POSITION(m, row) load_index(m##_pos, m##_pos_width, row)
#define COORDINATE(m, at) load_index(m##_crd, m##_crd_width, at)

// Splits rows into tiles of equal work, counting one for each row and each entry: returns the
// first row that has at least `work` before it. Only a tile's last row can overrun the tile.
static inline ulong row_at_work(input pos, uint width, ulong rows, ulong work) {
  ulong low = 0, high = rows;
  while (low < high) {
    ulong middle = (low + high) / 2;
    if (load_index(pos, width, middle) + middle < work) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The first row of tile `tile`. The last tile takes whatever remains, so no row is ever dropped.
static inline ulong first_row_of_tile(input pos, uint width, ulong rows, ulong tile_work, ulong tile) {
  return tile == get_num_groups(0) ? rows : row_at_work(pos, width, rows, tile * tile_work);
}

// A kernel shaped for CPUs: one work-item is one task of a core. The hint keeps the driver from
// vectorising across work-items, which would only lengthen the build.
#define CPU_KERNEL kernel __attribute__((vec_type_hint(float8)))
