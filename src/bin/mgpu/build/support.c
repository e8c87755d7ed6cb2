// What a built program would otherwise take from MLIR's runner libraries, and its weights.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

__asm__(".section .rodata\n.balign 64\nmgpu_weights_start:\n.incbin \"weights\"\n.text");
extern const char mgpu_weights_start[] __attribute__((visibility("hidden")));
const char *const mgpu_weights_address = mgpu_weights_start;

// A program may define any of these itself.
#define SUPPORT __attribute__((weak))

static float from_bits(uint32_t bits) {
  float number;
  memcpy(&number, &bits, sizeof number);
  return number;
}

static float from_bf16(uint16_t bits) { return from_bits((uint32_t)bits << 16); }

static float from_f16(uint16_t bits) {
  _Float16 number;
  memcpy(&number, &bits, sizeof number);
  return number;
}

static void print_float(double number) {
  if (number != number) fputs("nan", stdout);
  else printf("%g", number);
}

SUPPORT void printI64(int64_t number) { printf("%" PRId64, number); }
SUPPORT void printU64(uint64_t number) { printf("%" PRIu64, number); }
SUPPORT void printF32(float number) { print_float(number); }
SUPPORT void printF64(double number) { print_float(number); }
SUPPORT void printF16(uint16_t bits) { print_float(from_f16(bits)); }
SUPPORT void printBF16(uint16_t bits) { print_float(from_bf16(bits)); }
SUPPORT void printString(const char *text) { fputs(text, stdout); }
SUPPORT void printOpen(void) { fputs("( ", stdout); }
SUPPORT void printClose(void) { fputs(" )", stdout); }
SUPPORT void printComma(void) { fputs(", ", stdout); }
SUPPORT void printNewline(void) { putchar('\n'); }
SUPPORT void printFlops(double flops) { fprintf(stderr, "%f GFLOPS\n", flops / 1e9); }

SUPPORT double rtclock(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

// LLVM calls this to round to bf16, and older versions of libgcc lack it.
SUPPORT float __truncsfbf2(float number) {
  uint32_t bits;
  memcpy(&bits, &number, sizeof bits);
  return from_bits(number != number ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

struct descriptor {
  char *allocated, *aligned;
  int64_t offset;
  // The sizes, and then the strides.
  int64_t extents[];
};

struct unranked {
  int64_t rank;
  struct descriptor *descriptor;
};

static void copy(int64_t bytes, struct unranked *source, struct unranked *target, int64_t axis,
                 int64_t from, int64_t to) {
  int64_t rank = source->rank;
  struct descriptor *left = source->descriptor, *right = target->descriptor;
  if (axis == rank) {
    memcpy(right->aligned + to * bytes, left->aligned + from * bytes, bytes);
    return;
  }
  for (int64_t i = 0; i < left->extents[axis]; i++)
    copy(bytes, source, target, axis + 1, from + i * left->extents[rank + axis],
         to + i * right->extents[rank + axis]);
}

SUPPORT void memrefCopy(int64_t bytes, struct unranked *source, struct unranked *target) {
  copy(bytes, source, target, 0, source->descriptor->offset, target->descriptor->offset);
}

typedef void print_element(const char *elements, int64_t index);

static void print_axis(int64_t rank, struct descriptor *of, int64_t axis, int64_t at,
                       print_element *print) {
  if (axis == rank) {
    print(of->aligned, at);
    return;
  }
  putchar('[');
  for (int64_t i = 0; i < of->extents[axis]; i++) {
    if (i > 0 && axis + 1 < rank) printf(", \n%*s", (int)axis + 1, "");
    else if (i > 0) printf(", %*s", (int)rank, "");
    print_axis(rank, of, axis + 1, at + i * of->extents[rank + axis], print);
  }
  putchar(']');
}

static void print_memref(int64_t rank, struct descriptor *of, print_element *print) {
  printf("Unranked Memref base@ = %p rank = %" PRId64 " offset = %" PRId64, (void *)of->aligned,
         rank, of->offset);
  for (int list = 0; list < 2; list++) {
    fputs(list == 0 ? " sizes = [" : " strides = [", stdout);
    for (int64_t i = 0; i < rank; i++) printf("%s%" PRId64, i ? ", " : "", of->extents[list * rank + i]);
    putchar(']');
  }
  fputs(rank == 0 ? " data = \n[" : " data = \n", stdout);
  print_axis(rank, of, 0, of->offset, print);
  puts(rank == 0 ? "]" : "");
}

#define PRINTER(NAME, TYPE, FORMAT, VALUE)                                                         \
  static void print_one_##NAME(const char *elements, int64_t index) {                              \
    TYPE element = ((const TYPE *)elements)[index];                                                \
    printf(FORMAT, VALUE);                                                                         \
  }                                                                                                \
  SUPPORT void printMemref##NAME(int64_t rank, struct descriptor *of) {                            \
    print_memref(rank, of, print_one_##NAME);                                                      \
  }                                                                                                \
  SUPPORT void _mlir_ciface_printMemref##NAME(struct unranked *it) {                               \
    print_memref(it->rank, it->descriptor, print_one_##NAME);                                      \
  }

PRINTER(I8, int8_t, "%c", element)
PRINTER(I16, int16_t, "%d", element)
PRINTER(I32, int32_t, "%d", element)
PRINTER(I64, int64_t, "%" PRId64, element)
PRINTER(Ind, uint64_t, "%" PRIu64, element)
PRINTER(F16, uint16_t, "%g", from_f16(element))
PRINTER(BF16, uint16_t, "%g", from_bf16(element))
PRINTER(F32, float, "%g", element)
PRINTER(F64, double, "%g", element)
