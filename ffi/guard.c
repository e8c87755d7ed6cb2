/* The jump behind mgpuTry. Rust cannot call setjmp. */
#include <setjmp.h>
#include <stddef.h>

struct guard {
  jmp_buf entry;
  struct guard *outer;
};

static _Thread_local struct guard *innermost;
static _Thread_local void *thrown;

/* Returns what was passed to mgpu_guard_leave, or NULL if `body` returned. */
void *mgpu_guard_enter(void (*body)(void *), void *argument) {
  struct guard guard = {.outer = innermost};
  if (setjmp(guard.entry) == 0) {
    innermost = &guard;
    body(argument);
    thrown = NULL;
  }
  innermost = guard.outer;
  return thrown;
}

int mgpu_guard_is_entered(void) { return innermost != NULL; }

_Noreturn void mgpu_guard_leave(void *error) {
  thrown = error;
  longjmp(innermost->entry, 1);
}
