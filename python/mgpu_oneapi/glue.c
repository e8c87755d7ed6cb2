// Linked into each compiled program. It makes a whole call in one crossing from Python, and turns
// every way in which compiled code ends the process into a return.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mgpu.h"

// mgpu build exports only names with this prefix.
#define EXPORT(name) _mlir_ciface_mgpu_python_##name
// Takes a library function's place within this program alone.
#define REPLACEMENT __attribute__((weak, visibility("hidden")))

// The tags of _function.py. An argument is a tag and a value. After an array's value, the length
// of its descriptor, come the start and size of the host memory to register, and the descriptor.
enum { END, INTEGER, FLOAT, ARRAY };
enum { INTEGER_REGISTERS = 6, FLOAT_REGISTERS = 8, STACK_WORDS = 512 };

// With these types, the System V ABI puts each member where a function of any signature has it.
typedef struct { int64_t words[STACK_WORDS]; } Stack;
typedef struct { int64_t integer; double real; } Returned;
typedef Returned Function(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, double, double,
                          double, double, double, double, double, double, Stack);

typedef struct {
  Returned returned;
  // Set if the program called abort or exit, with the last text that it wrote.
  int64_t stopped;
  const char *text;
  int64_t text_bytes;
  // Where arrays and several results come back.
  int64_t results[];
} Outcome;

typedef struct {
  Function *function;
  const int64_t *arguments, *registered_until;
  int has_results;
  Outcome *outcome;
  jmp_buf stop;
} Call;

static _Thread_local Call *current;

static const int64_t *next(const int64_t *argument) {
  return argument + (argument[0] == ARRAY ? 4 + argument[1] : 2);
}

static void enter(void *data) {
  Call *call = data;
  int64_t i[INTEGER_REGISTERS] = {0};
  double f[FLOAT_REGISTERS] = {0};
  Stack stack;
  int integers = 0, floats = 0, words = 0;
  if (call->has_results) i[integers++] = (int64_t)call->outcome->results;
  for (const int64_t *it = call->arguments; it[0] != END; it = call->registered_until = next(it)) {
    int64_t value = it[0] == ARRAY ? (int64_t)(it + 4) : it[1];
    if (it[0] == ARRAY && it[3]) mgpuMemHostRegister((void *)it[2], it[3]);
    if (it[0] == FLOAT && floats < FLOAT_REGISTERS) memcpy(&f[floats++], &value, sizeof value);
    else if (it[0] != FLOAT && integers < INTEGER_REGISTERS) i[integers++] = value;
    else stack.words[words++] = value;
  }
  if (!setjmp(call->stop))
    call->outcome->returned = call->function(i[0], i[1], i[2], i[3], i[4], i[5], f[0], f[1], f[2],
                                             f[3], f[4], f[5], f[6], f[7], stack);
}

mgpuError *EXPORT(call)(Function *function, const int64_t *arguments, int has_results,
                        Outcome *outcome) {
  Call call = {function, arguments, arguments, has_results, outcome};
  current = &call;
  mgpuError *error = mgpuTry(enter, &call);
  current = NULL;
  // This waits for the kernels that use the memory, after an error too.
  for (const int64_t *it = arguments; it != call.registered_until; it = next(it)) {
    if (it[0] != ARRAY || !it[3]) continue;
    mgpuError *later = mgpuTry(mgpuMemHostUnregister, (void *)it[2]);
    if (!error) error = later;
    else if (later) mgpuErrorDestroy(later);
  }
  return error;
}

mgpuError *EXPORT(copy)(uint64_t to, uint64_t from, uint64_t bytes) {
  uint64_t words[] = {to, from, bytes, 0};
  return mgpuTryCall((void (*)(void))mgpuMemcpy, words, 4);
}

// A result comes from gpu.alloc or from malloc, and only the runtime can tell which.
mgpuError *EXPORT(release)(void *block) {
  uint64_t words[] = {(uint64_t)block, 0};
  mgpuError *error = mgpuTryCall((void (*)(void))mgpuMemFree, words, 2);
  if (!error || !strstr(error->cause, "was not allocated by mgpuMemAlloc")) return error;
  mgpuErrorDestroy(error);
  free(block);
  return NULL;
}

// A failed cf.assert writes its message, and then calls abort or, for a kernel, exit.

static void remember(const char *text, size_t bytes) {
  static _Thread_local char last[1024];
  if (!current) return;
  if (bytes > sizeof last) bytes = sizeof last;
  current->outcome->text = memcpy(last, text, bytes);
  current->outcome->text_bytes = bytes;
}

static void stop(void) {
  if (!current) return;
  current->outcome->stopped = 1;
  longjmp(current->stop, 1);
}

REPLACEMENT int puts(const char *text) {
  remember(text, strlen(text));
  return fputs(text, stdout) < 0 ? EOF : fputc('\n', stdout);
}

REPLACEMENT ssize_t write(int file, const void *text, size_t bytes) {
  if (file == STDERR_FILENO) remember(text, bytes);
  return syscall(SYS_write, file, text, bytes);
}

REPLACEMENT void abort(void) {
  stop();
  ((void (*)(void))dlsym(RTLD_NEXT, "abort"))();
  __builtin_trap();
}

REPLACEMENT void exit(int status) {
  stop();
  ((void (*)(int))dlsym(RTLD_NEXT, "exit"))(status);
  __builtin_trap();
}

// Modules are loaded by constructors, inside dlopen, which an error must not jump out of.

static mgpuError *load_error;

mgpuError *EXPORT(load_error)(void) { return load_error; }

static mgpuModule load(const char *name, const void *data, uint64_t number) {
  mgpuModule (*loader)(const void *, uint64_t) = dlsym(RTLD_NEXT, name);
  if (current) return loader(data, number);
  uint64_t words[] = {(uint64_t)data, number};
  if (!load_error) load_error = mgpuTryCall((void (*)(void))loader, words, 2);
  return load_error ? NULL : (mgpuModule)words[0];
}

REPLACEMENT mgpuModule mgpuModuleLoad(const void *data, size_t size) {
  return load("mgpuModuleLoad", data, size);
}

REPLACEMENT mgpuModule mgpuModuleLoadJIT(void *data, int32_t level) {
  return load("mgpuModuleLoadJIT", data, level);
}
