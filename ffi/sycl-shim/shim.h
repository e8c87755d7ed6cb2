/* The C face of the SYCL runtime: devices, context, queues, USM and submission.
 *
 * A function that returns `const char *` gives NULL on success, and otherwise a message that the
 * caller passes to free(). No exception leaves the shim. Platforms and queues live as long as the
 * process.
 */
#ifndef MGPU_SYCL_SHIM_H
#define MGPU_SYCL_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct mgpu_sycl_platform mgpu_sycl_platform;
typedef struct mgpu_sycl_queue mgpu_sycl_queue;
typedef struct mgpu_sycl_kernel mgpu_sycl_kernel;
typedef struct mgpu_sycl_event mgpu_sycl_event;

enum mgpu_sycl_memory { MGPU_SYCL_DEVICE, MGPU_SYCL_SHARED, MGPU_SYCL_HOST };
enum mgpu_sycl_argument_kind { MGPU_SYCL_VALUE, MGPU_SYCL_POINTER, MGPU_SYCL_LOCAL };

typedef struct {
  enum mgpu_sycl_argument_kind kind;
  size_t bytes;
  /* Where a value's bytes are, or the pointer itself. */
  void *address;
} mgpu_sycl_argument;

/* One device, with its platform. `native_*` are Level Zero or OpenCL handles. */
typedef struct {
  mgpu_sycl_platform *platform;
  bool is_level_zero;
  void *native_platform;
  /* The device's position in its platform, which the other functions take. */
  size_t index;
  void *native_device;
} mgpu_sycl_device;

typedef void (*mgpu_sycl_visitor)(void *state, const mgpu_sycl_device *device);

/* Visits the devices of each Level Zero and OpenCL platform, one platform after another. */
const char *mgpu_sycl_visit_devices(mgpu_sycl_visitor visit, void *state);
/* Takes the platform's default context. Must precede the functions below. */
const char *mgpu_sycl_open(mgpu_sycl_platform *platform, void **native_context);

/* Gives a null address when memory has run out. */
const char *mgpu_sycl_allocate(mgpu_sycl_platform *platform, size_t device,
                               enum mgpu_sycl_memory kind, size_t bytes, size_t alignment,
                               void **address);
const char *mgpu_sycl_free(mgpu_sycl_platform *platform, void *address);

/* The native kernel and program stay the caller's, and must outlive the result. */
const char *mgpu_sycl_wrap_kernel(mgpu_sycl_platform *platform, void *native_program,
                                  void *native_kernel, mgpu_sycl_kernel **kernel);
void mgpu_sycl_release_kernel(mgpu_sycl_kernel *kernel);

const char *mgpu_sycl_create_queue(mgpu_sycl_platform *platform, size_t device, bool timed,
                                   mgpu_sycl_queue **queue);

typedef struct {
  /* The same for all copies of one queue. */
  uint64_t identity;
  size_t device;
  /* Of the platform's context, and of one of its devices. */
  bool is_ours;
  bool is_in_order;
} mgpu_sycl_queue_facts;

/* `host_queue` points at a sycl::queue. */
const char *mgpu_sycl_describe_queue(mgpu_sycl_platform *platform, void *host_queue,
                                     mgpu_sycl_queue_facts *facts);
const char *mgpu_sycl_adopt_queue(void *host_queue, bool timed, mgpu_sycl_queue **queue);
/* For a queue over Level Zero: the list that runs its kernels, or NULL if it has no such list. */
const char *mgpu_sycl_immediate_list(mgpu_sycl_queue *queue, void **list);

/* These three make an event only if `event` is not NULL. Sizes are in the order X, Y, Z. */
const char *mgpu_sycl_launch(mgpu_sycl_queue *queue, mgpu_sycl_kernel *kernel, const size_t *grid,
                             const size_t *block, const mgpu_sycl_argument *arguments,
                             size_t count, bool cooperative, mgpu_sycl_event **event);
const char *mgpu_sycl_copy(mgpu_sycl_queue *queue, void *to, const void *from, size_t bytes,
                           mgpu_sycl_event **event);
const char *mgpu_sycl_fill(mgpu_sycl_queue *queue, void *to, const void *pattern,
                           size_t pattern_bytes, size_t bytes, mgpu_sycl_event **event);

const char *mgpu_sycl_mark(mgpu_sycl_queue *queue, mgpu_sycl_event **event);
const char *mgpu_sycl_wait_for(mgpu_sycl_queue *queue, mgpu_sycl_event *event);
const char *mgpu_sycl_finish(mgpu_sycl_queue *queue);

const char *mgpu_sycl_is_complete(mgpu_sycl_event *event, bool *complete);
const char *mgpu_sycl_wait(mgpu_sycl_event *event);
const char *mgpu_sycl_device_times(mgpu_sycl_event *event, uint64_t *start, uint64_t *end);
void mgpu_sycl_release_event(mgpu_sycl_event *event);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
