// C = A × B for square f16 matrices with f32 sums: twice with Xe's built-ins, twice without.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define BUILTIN __attribute__((overloadable))
#define SUBGROUPS __attribute__((intel_reqd_sub_group_size(16)))
#define REGION global void *, int, int, int, int2

BUILTIN void intel_sub_group_2d_block_read_16b_8r16x1c(REGION, private ushort *);
BUILTIN void intel_sub_group_2d_block_read_transform_16b_16r16x1c(REGION, private uint *);
BUILTIN void intel_sub_group_2d_block_write_32b_8r16x1c(REGION, private uint *);
BUILTIN float8 intel_sub_group_f16_f16_matrix_mad_k16(short8, int8, float8);

// Each subgroup computes ROWS × COLUMNS blocks of 8 × 16.
#define XE_GEMM(NAME, ROWS, COLUMNS)                                                               \
  SUBGROUPS kernel void NAME(global half *a, global half *b, global float *c, int n) {             \
    int x = get_group_id(0) * 16 * COLUMNS, y = get_group_id(1) * 8 * ROWS;                        \
    float8 sums[ROWS * COLUMNS];                                                                   \
    _Pragma("unroll") for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] = 0;                        \
    for (int k = 0; k < n; k += 16) {                                                              \
      short8 left[ROWS];                                                                           \
      int8 right[COLUMNS];                                                                         \
      _Pragma("unroll") for (int i = 0; i < ROWS; i++) {                                           \
        short8 block;                                                                              \
        intel_sub_group_2d_block_read_16b_8r16x1c(a, 2 * n, n, 2 * n, (int2)(k, y + 8 * i),        \
                                                  (private ushort *)&block);                       \
        left[i] = block;                                                                           \
      }                                                                                            \
      _Pragma("unroll") for (int j = 0; j < COLUMNS; j++) {                                        \
        int8 block;                                                                                \
        intel_sub_group_2d_block_read_transform_16b_16r16x1c(                                      \
            b, 2 * n, n, 2 * n, (int2)(x + 16 * j, k), (private uint *)&block);                    \
        right[j] = block;                                                                          \
      }                                                                                            \
      _Pragma("unroll") for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] =                         \
          intel_sub_group_f16_f16_matrix_mad_k16(left[i / COLUMNS], right[i % COLUMNS], sums[i]);  \
    }                                                                                              \
    _Pragma("unroll") for (int i = 0; i < ROWS * COLUMNS; i++) {                                   \
      float8 block = sums[i];                                                                      \
      int2 corner = (int2)(x + 16 * (i % COLUMNS), y + 8 * (i / COLUMNS));                         \
      intel_sub_group_2d_block_write_32b_8r16x1c(c, 4 * n, n, 4 * n, corner,                       \
                                                 (private uint *)&block);                          \
    }                                                                                              \
  }

#if defined(xe_8x16)
XE_GEMM(gemm, 1, 1)
#elif defined(xe_32x32)
XE_GEMM(gemm, 4, 2)
#elif defined(local_tiles)
// The textbook kernel: a work-group stages 16 × 16 tiles in local memory.
kernel void gemm(global half *a, global half *b, global float *c, int n) {
  local float left[256], right[256];
  size_t x = get_local_id(0), y = get_local_id(1);
  size_t column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    left[y * 16 + x] = a[row * n + k + x];
    right[y * 16 + x] = b[(k + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 16; i++) sum += left[y * 16 + i] * right[i * 16 + x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
#else
// What suits a CPU: a thread keeps eight rows of one column in registers.
SUBGROUPS kernel void gemm(global half *a, global half *b, global float *c, int n) {
  size_t column = get_global_id(0), row = get_group_id(1) * 8;
  float sums[8];
#pragma unroll
  for (int i = 0; i < 8; i++) sums[i] = 0;
  for (size_t k = 0; k < (size_t)n; k++) {
    float right = b[k * n + column];
#pragma unroll
    for (int i = 0; i < 8; i++) sums[i] += (float)a[(row + i) * n + k] * right;
  }
#pragma unroll
  for (int i = 0; i < 8; i++) c[(row + i) * n + column] = sums[i];
}
#endif
