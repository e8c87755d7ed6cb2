// Host-only SYCL, so any C++17 compiler builds it. shim.h has the contract.
#include "shim.h"

#include <sycl/sycl.hpp>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>
#include <vector>

namespace experimental = sycl::ext::oneapi::experimental;

struct mgpu_sycl_platform {
  sycl::platform platform;
  std::vector<sycl::device> devices;
  std::optional<sycl::context> context;
};

struct mgpu_sycl_queue {
  sycl::queue queue;
};

struct mgpu_sycl_kernel {
  sycl::kernel kernel;
};

struct mgpu_sycl_event {
  sycl::event event;
};

struct Pattern {
  const void *address;
  size_t bytes;
};

// On Level Zero the general `fill` submits a lambda as a kernel, which aborts in code that no device
// compiler has seen. This one asks the driver to fill, as the general one does everywhere else.
template <> void sycl::handler::fill(void *to, const Pattern &pattern, size_t count) {
  fill_impl(to, pattern.address, pattern.bytes, count);
}

namespace {

constexpr auto level_zero = sycl::backend::ext_oneapi_level_zero;
constexpr auto opencl = sycl::backend::opencl;

const char *copy_message(const char *message) noexcept {
  const char *copy = strdup(message);
  // NULL would read as success.
  if (copy == nullptr)
    std::abort();
  return copy;
}

template <typename Body> const char *guarded(Body &&body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception &error) {
    return copy_message(error.what());
  } catch (...) {
    return copy_message("an unknown C++ exception");
  }
}

template <typename Object> void *native(const Object &object) {
  if (object.get_backend() == level_zero)
    return sycl::get_native<level_zero>(object);
  return sycl::get_native<opencl>(object);
}

// Submitting without an event is faster, and creates no driver object.
template <typename Group>
const char *submit(mgpu_sycl_queue *queue, mgpu_sycl_event **event, Group &&group) noexcept {
  return guarded([&] {
    if (event != nullptr)
      *event = new mgpu_sycl_event{queue->queue.submit(group)};
    else
      experimental::submit(queue->queue, group);
  });
}

void set_argument(sycl::handler &handler, int index, const mgpu_sycl_argument &argument) {
  switch (argument.kind) {
  case MGPU_SYCL_VALUE:
    handler.set_arg(index, experimental::raw_kernel_arg(argument.address, argument.bytes));
    break;
  case MGPU_SYCL_POINTER:
    // OpenCL takes raw bytes for a buffer object, so USM must be passed as a pointer.
    handler.set_arg(index, static_cast<void *>(argument.address));
    break;
  case MGPU_SYCL_LOCAL:
    handler.set_arg(index, sycl::local_accessor<char, 1>(argument.bytes, handler));
    break;
  }
}

sycl::kernel wrap_level_zero(const sycl::context &context, void *module, void *kernel) {
  constexpr auto keep = sycl::ext::oneapi::level_zero::ownership::keep;
  auto bundle = sycl::make_kernel_bundle<level_zero, sycl::bundle_state::executable>(
      {static_cast<ze_module_handle_t>(module), keep}, context);
  return sycl::make_kernel<level_zero>({bundle, static_cast<ze_kernel_handle_t>(kernel), keep},
                                       context);
}

std::vector<mgpu_sycl_platform> usable_platforms() {
  std::vector<mgpu_sycl_platform> usable;
  for (const sycl::platform &found : sycl::platform::get_platforms())
    if (found.get_backend() == level_zero || found.get_backend() == opencl)
      usable.push_back({found, found.get_devices(), std::nullopt});
  return usable;
}

} // namespace

const char *mgpu_sycl_visit_devices(mgpu_sycl_visitor visit, void *state) {
  return guarded([&] {
    // Listed once and never destroyed, since the callers keep pointers into the list.
    static auto *const platforms = new std::vector<mgpu_sycl_platform>(usable_platforms());
    for (mgpu_sycl_platform &listed : *platforms) {
      auto *platform = &listed;
      const sycl::platform &found = listed.platform;
      const bool is_level_zero = found.get_backend() == level_zero;
      for (size_t index = 0; index < platform->devices.size(); ++index) {
        const mgpu_sycl_device device{platform, is_level_zero, native(found), index,
                                      native(platform->devices[index])};
        visit(state, &device);
      }
    }
  });
}

const char *mgpu_sycl_open(mgpu_sycl_platform *platform, void **native_context) {
  return guarded([&] {
    static std::mutex opening;
    const std::lock_guard<std::mutex> alone(opening);
    if (!platform->context)
      platform->context = platform->platform.khr_get_default_context();
    *native_context = native(*platform->context);
  });
}

const char *mgpu_sycl_allocate(mgpu_sycl_platform *platform, size_t device, mgpu_sycl_memory kind,
                               size_t bytes, size_t alignment, void **address) {
  return guarded([&] {
    const auto usm = kind == MGPU_SYCL_DEVICE   ? sycl::usm::alloc::device
                     : kind == MGPU_SYCL_SHARED ? sycl::usm::alloc::shared
                                                : sycl::usm::alloc::host;
    *address =
        sycl::aligned_alloc(alignment, bytes, platform->devices[device], *platform->context, usm);
  });
}

const char *mgpu_sycl_free(mgpu_sycl_platform *platform, void *address) {
  return guarded([&] { sycl::free(address, *platform->context); });
}

const char *mgpu_sycl_wrap_kernel(mgpu_sycl_platform *platform, void *native_program,
                                  void *native_kernel, mgpu_sycl_kernel **kernel) {
  return guarded([&] {
    const sycl::context &context = *platform->context;
    *kernel = new mgpu_sycl_kernel{
        context.get_backend() == level_zero
            ? wrap_level_zero(context, native_program, native_kernel)
            : sycl::make_kernel<opencl>(static_cast<cl_kernel>(native_kernel), context)};
  });
}

void mgpu_sycl_release_kernel(mgpu_sycl_kernel *kernel) { delete kernel; }

const char *mgpu_sycl_create_queue(mgpu_sycl_platform *platform, size_t device, bool timed,
                                   mgpu_sycl_queue **queue) {
  return guarded([&] {
    const sycl::property::queue::in_order in_order;
    const auto properties =
        timed ? sycl::property_list{in_order, sycl::property::queue::enable_profiling{}}
              : sycl::property_list{in_order};
    *queue = new mgpu_sycl_queue{
        sycl::queue(*platform->context, platform->devices[device], properties)};
  });
}

const char *mgpu_sycl_describe_queue(mgpu_sycl_platform *platform, void *host_queue,
                                     mgpu_sycl_queue_facts *facts) {
  return guarded([&] {
    const auto &queue = *static_cast<sycl::queue *>(host_queue);
    const auto &devices = platform->devices;
    const auto device = std::find(devices.begin(), devices.end(), queue.get_device());
    *facts = {std::hash<sycl::queue>{}(queue), static_cast<size_t>(device - devices.begin()),
              device != devices.end() && queue.get_context() == *platform->context,
              queue.is_in_order()};
  });
}

const char *mgpu_sycl_adopt_queue(void *host_queue, bool timed, mgpu_sycl_queue **queue) {
  return guarded([&] {
    const auto &host = *static_cast<sycl::queue *>(host_queue);
    if (timed && !host.has_property<sycl::property::queue::enable_profiling>())
      throw std::runtime_error("MGPU_PROFILE needs one with the property enable_profiling");
    *queue = new mgpu_sycl_queue{host};
  });
}

const char *mgpu_sycl_immediate_list(mgpu_sycl_queue *queue, void **list) {
  return guarded([&] {
    const auto beneath = sycl::get_native<level_zero>(queue->queue);
    const auto *found = std::get_if<ze_command_list_handle_t>(&beneath);
    *list = found != nullptr ? *found : nullptr;
  });
}

const char *mgpu_sycl_launch(mgpu_sycl_queue *queue, mgpu_sycl_kernel *kernel, const size_t *grid,
                             const size_t *block, const mgpu_sycl_argument *arguments,
                             size_t count, bool cooperative, mgpu_sycl_event **event) {
  return submit(queue, event, [&](sycl::handler &handler) {
    for (size_t index = 0; index < count; ++index)
      set_argument(handler, static_cast<int>(index), arguments[index]);
    // SYCL's last dimension is the device's first.
    const sycl::range<3> local(block[2], block[1], block[0]);
    const sycl::range<3> groups(grid[2], grid[1], grid[0]);
    const sycl::nd_range<3> range(groups * local, local);
    if (cooperative) {
      namespace oneapi = sycl::ext::oneapi::experimental;
      const oneapi::launch_config together(range, oneapi::properties{oneapi::use_root_sync});
      oneapi::nd_launch(handler, together, kernel->kernel);
    } else {
      handler.parallel_for(range, kernel->kernel);
    }
  });
}

const char *mgpu_sycl_copy(mgpu_sycl_queue *queue, void *to, const void *from, size_t bytes,
                           mgpu_sycl_event **event) {
  return submit(queue, event, [&](sycl::handler &handler) { handler.memcpy(to, from, bytes); });
}

const char *mgpu_sycl_fill(mgpu_sycl_queue *queue, void *to, const void *pattern,
                           size_t pattern_bytes, size_t bytes, mgpu_sycl_event **event) {
  return submit(queue, event, [&](sycl::handler &handler) {
    handler.fill(to, Pattern{pattern, pattern_bytes}, bytes / pattern_bytes);
  });
}

const char *mgpu_sycl_mark(mgpu_sycl_queue *queue, mgpu_sycl_event **event) {
  return submit(queue, event, [](sycl::handler &handler) { handler.ext_oneapi_barrier(); });
}

const char *mgpu_sycl_wait_for(mgpu_sycl_queue *queue, mgpu_sycl_event *event) {
  return submit(queue, nullptr,
                [&](sycl::handler &handler) { handler.ext_oneapi_barrier({event->event}); });
}

// We submit no host task and no buffer, so errors are never asynchronous: the waits throw them.
const char *mgpu_sycl_finish(mgpu_sycl_queue *queue) {
  return guarded([&] { queue->queue.wait(); });
}

const char *mgpu_sycl_is_complete(mgpu_sycl_event *event, bool *complete) {
  return guarded([&] {
    *complete = event->event.get_info<sycl::info::event::command_execution_status>() ==
                sycl::info::event_command_status::complete;
  });
}

const char *mgpu_sycl_wait(mgpu_sycl_event *event) {
  return guarded([&] { event->event.wait(); });
}

const char *mgpu_sycl_device_times(mgpu_sycl_event *event, uint64_t *start, uint64_t *end) {
  return guarded([&] {
    *start = event->event.get_profiling_info<sycl::info::event_profiling::command_start>();
    *end = event->event.get_profiling_info<sycl::info::event_profiling::command_end>();
  });
}

void mgpu_sycl_release_event(mgpu_sycl_event *event) { delete event; }
