// Our baseline on SYCL: one driver call for each ABI call, with no pool, cache or check.
// Every kernel argument is taken for a pointer.
#include "opencl.h"

#include <sycl/sycl.hpp>

namespace experimental = sycl::ext::oneapi::experimental;

namespace {

struct Driver {
  sycl::device device{sycl::cpu_selector_v};
  sycl::context context = device.get_platform().khr_get_default_context();
};

const Driver &driver() {
  // Never destroyed: the SYCL runtime may shut down first.
  static const Driver *instance = new Driver;
  return *instance;
}

} // namespace

extern "C" {

cl_program mgpuModuleLoad(const void *data, size_t size) {
  return build_program(sycl::get_native<sycl::backend::opencl>(driver().context), data, size);
}

sycl::kernel *mgpuModuleGetFunction(cl_program program, const char *name) {
  return new sycl::kernel(
      sycl::make_kernel<sycl::backend::opencl>(create_kernel(program, name), driver().context));
}

sycl::queue *mgpuStreamCreate() {
  return new sycl::queue(driver().context, driver().device, sycl::property::queue::in_order{});
}

void mgpuStreamSynchronize(sycl::queue *queue) { queue->wait(); }

void mgpuStreamDestroy(sycl::queue *queue) { delete queue; }

void mgpuLaunchKernel(sycl::kernel *kernel, size_t gridX, size_t gridY, size_t gridZ, size_t blockX,
                      size_t blockY, size_t blockZ, int32_t, sycl::queue *queue, void ***params,
                      void **, size_t count) {
  experimental::submit(*queue, [&](sycl::handler &handler) {
    for (size_t index = 0; index < count; ++index)
      handler.set_arg(static_cast<int>(index), static_cast<void *>(*params[index]));
    const sycl::range<3> local(blockZ, blockY, blockX), groups(gridZ, gridY, gridX);
    handler.parallel_for(sycl::nd_range<3>(groups * local, local), *kernel);
  });
}

void *mgpuMemAlloc(size_t bytes, sycl::queue *, uint8_t) {
  return sycl::aligned_alloc_device(64, bytes, driver().device, driver().context);
}

void mgpuMemFree(void *block, sycl::queue *) { sycl::free(block, driver().context); }

void mgpuMemcpy(void *to, void *from, size_t bytes, sycl::queue *queue) {
  experimental::memcpy(*queue, to, from, bytes);
}
}
