// Values. A variant fixes `number`, the type that sums are kept in. With F32 or F64 that is also
// the stored type; with FLOATS or INTEGERS the stored type is a run-time argument.

#include "sparse_indices.h"

// The ABI's codes for the stored types.
enum { TYPE_F32 = 0, TYPE_F16 = 2, TYPE_I8 = 3, TYPE_BF16 = 14 };

#if defined(F64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define NUMBER double
#elif defined(INTEGERS)
// Unsigned, so that overflow wraps as it does in MLIR.
#define NUMBER uint
#else
#define NUMBER float
#endif

typedef NUMBER number;

#if defined(INTEGERS)

#define multiply_add(a, b, sum) ((a) * (b) + (sum))

static inline number load_value(input array, uint type, ulong at) {
  if (type == TYPE_I8) return (uint)(int)((global const char *)array)[at];
  return ((global const uint *)array)[at];
}

static inline void store_value(output array, uint type, ulong at, number value) {
  if (type == TYPE_I8) array[at] = (uchar)value;
  else ((global uint *)array)[at] = value;
}

#elif defined(FLOATS)

#define multiply_add fma

// f16 and bf16 are converted with integer operations, so the device need not know either type.
static inline float from_f16(uint bits) {
  uint sign = (bits & 0x8000) << 16, rest = bits & 0x7fff;
  uint subnormal = as_uint((float)rest * 0x1p-24f);
  uint normal = (rest << 13) + (rest >= 0x7c00 ? 0x70000000 : 0x38000000);
  return as_float(sign | (rest < 0x400 ? subnormal : normal));
}

// Drops the low `count` bits, rounding to the nearest and ties to even.
static inline uint round_off(uint bits, uint count) {
  return (bits + (1u << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

static inline uint to_f16(float value) {
  uint sign = (as_uint(value) >> 16) & 0x8000, rest = as_uint(value) & 0x7fffffff;
  if (rest > 0x7f800000) return sign | 0x7e00;
  if (rest >= 0x47800000) return sign | 0x7c00;
  if (rest >= 0x38800000) return sign | round_off(rest - 0x38000000, 13);
  // Adding a half leaves a subnormal's ten bits, rounded, at the low end.
  return sign | (as_uint(as_float(rest) + 0.5f) - 0x3f000000);
}

static inline uint to_bf16(float value) {
  uint bits = as_uint(value);
  return (bits & 0x7fffffff) > 0x7f800000 ? (bits >> 16) | 0x40 : round_off(bits, 16);
}

static inline number load_value(input array, uint type, ulong at) {
  if (type == TYPE_F32) return ((global const float *)array)[at];
  uint bits = ((global const ushort *)array)[at];
  return type == TYPE_F16 ? from_f16(bits) : as_float(bits << 16);
}

static inline void store_value(output array, uint type, ulong at, number value) {
  if (type == TYPE_F32) ((global float *)array)[at] = value;
  else ((global ushort *)array)[at] = (ushort)(type == TYPE_F16 ? to_f16(value) : to_bf16(value));
}

#else

#define multiply_add fma
#define load_value(array, type, at) ((void)(type), ((global const number *)(array))[at])
#define store_value(array, type, at, value) ((void)(type), ((global number *)(array))[at] = (value))

#endif

#define add_value(array, type, at, value) \
  store_value(array, type, at, load_value(array, type, at) + (value))
