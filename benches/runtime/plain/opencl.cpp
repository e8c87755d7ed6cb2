// Our baseline on OpenCL: one driver call for each ABI call, with no pool, cache or check.
// Every kernel argument is taken for a pointer.
#include "opencl.h"

#include <cstdint>

namespace {

struct Driver {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  clDeviceMemAllocINTEL_fn allocate;
  clMemBlockingFreeINTEL_fn free;
  clSetKernelArgMemPointerINTEL_fn set_pointer;
  clEnqueueMemcpyINTEL_fn copy;

  Driver() {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    check(clGetPlatformIDs(16, platforms, &count));
    for (cl_uint index = 0; index < count && device == nullptr; ++index) {
      platform = platforms[index];
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    }
    cl_int status;
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    resolve(allocate, "clDeviceMemAllocINTEL");
    resolve(free, "clMemBlockingFreeINTEL");
    resolve(set_pointer, "clSetKernelArgMemPointerINTEL");
    resolve(copy, "clEnqueueMemcpyINTEL");
  }

  template <typename Function> void resolve(Function &function, const char *name) {
    function = reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, name));
  }
};

const Driver &driver() {
  static const Driver instance;
  return instance;
}

} // namespace

extern "C" {

cl_program mgpuModuleLoad(const void *data, size_t size) {
  return build_program(driver().context, data, size);
}

cl_kernel mgpuModuleGetFunction(cl_program program, const char *name) {
  return create_kernel(program, name);
}

cl_command_queue mgpuStreamCreate() {
  cl_int status;
  cl_command_queue queue =
      clCreateCommandQueueWithProperties(driver().context, driver().device, nullptr, &status);
  check(status);
  return queue;
}

void mgpuStreamSynchronize(cl_command_queue queue) { check(clFinish(queue)); }

void mgpuStreamDestroy(cl_command_queue queue) { check(clReleaseCommandQueue(queue)); }

void mgpuLaunchKernel(cl_kernel kernel, size_t gridX, size_t gridY, size_t gridZ, size_t blockX,
                      size_t blockY, size_t blockZ, int32_t, cl_command_queue queue, void ***params,
                      void **, size_t count) {
  for (cl_uint index = 0; index < count; ++index)
    check(driver().set_pointer(kernel, index, *params[index]));
  const size_t global[] = {gridX * blockX, gridY * blockY, gridZ * blockZ};
  const size_t local[] = {blockX, blockY, blockZ};
  check(clEnqueueNDRangeKernel(queue, kernel, 3, nullptr, global, local, 0, nullptr, nullptr));
}

void *mgpuMemAlloc(size_t bytes, cl_command_queue, uint8_t) {
  cl_int status;
  void *block = driver().allocate(driver().context, driver().device, nullptr, bytes, 64, &status);
  check(status);
  return block;
}

void mgpuMemFree(void *block, cl_command_queue) { check(driver().free(driver().context, block)); }

void mgpuMemcpy(void *to, void *from, size_t bytes, cl_command_queue queue) {
  check(driver().copy(queue, CL_FALSE, to, from, bytes, 0, nullptr, nullptr));
}
}
