// Our baseline on Level Zero: one driver call for each ABI call, with no pool, cache or check.
// Every kernel argument is taken for a pointer.
#include <level_zero/ze_api.h>

#include <cstdio>
#include <cstdlib>

namespace {

void check(ze_result_t status) {
  if (status != ZE_RESULT_SUCCESS) {
    std::fprintf(stderr, "Level Zero failed with %#x\n", status);
    std::abort();
  }
}

template <typename Structure> Structure typed(ze_structure_type_t type) {
  Structure structure{};
  structure.stype = type;
  return structure;
}

struct Driver {
  ze_device_handle_t device;
  ze_context_handle_t context;

  Driver() {
    auto wanted = typed<ze_init_driver_type_desc_t>(ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC);
    wanted.flags = ZE_INIT_DRIVER_TYPE_FLAG_GPU;
    ze_driver_handle_t driver;
    uint32_t one = 1;
    check(zeInitDrivers(&one, &driver, &wanted));
    check(zeDeviceGet(driver, &one, &device));
    context = zeDriverGetDefaultContext(driver);
  }
};

const Driver &driver() {
  static const Driver instance;
  return instance;
}

} // namespace

extern "C" {

ze_module_handle_t mgpuModuleLoad(const uint8_t *data, size_t size) {
  auto description = typed<ze_module_desc_t>(ZE_STRUCTURE_TYPE_MODULE_DESC);
  description.format = ZE_MODULE_FORMAT_IL_SPIRV;
  description.inputSize = size;
  description.pInputModule = data;
  ze_module_handle_t module;
  check(zeModuleCreate(driver().context, driver().device, &description, &module, nullptr));
  return module;
}

ze_kernel_handle_t mgpuModuleGetFunction(ze_module_handle_t module, const char *name) {
  auto description = typed<ze_kernel_desc_t>(ZE_STRUCTURE_TYPE_KERNEL_DESC);
  description.pKernelName = name;
  ze_kernel_handle_t kernel;
  check(zeKernelCreate(module, &description, &kernel));
  return kernel;
}

ze_command_list_handle_t mgpuStreamCreate() {
  auto description = typed<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  description.flags = ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
  description.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
  ze_command_list_handle_t list;
  check(zeCommandListCreateImmediate(driver().context, driver().device, &description, &list));
  return list;
}

void mgpuStreamSynchronize(ze_command_list_handle_t list) {
  check(zeCommandListHostSynchronize(list, UINT64_MAX));
}

void mgpuStreamDestroy(ze_command_list_handle_t list) { check(zeCommandListDestroy(list)); }

void mgpuLaunchKernel(ze_kernel_handle_t kernel, size_t gridX, size_t gridY, size_t gridZ,
                      size_t blockX, size_t blockY, size_t blockZ, int32_t,
                      ze_command_list_handle_t list, void **params, void **, size_t count) {
  for (uint32_t index = 0; index < count; ++index)
    check(zeKernelSetArgumentValue(kernel, index, sizeof(void *), params[index]));
  check(zeKernelSetGroupSize(kernel, blockX, blockY, blockZ));
  const ze_group_count_t groups{uint32_t(gridX), uint32_t(gridY), uint32_t(gridZ)};
  check(zeCommandListAppendLaunchKernel(list, kernel, &groups, nullptr, 0, nullptr));
}

void *mgpuMemAlloc(size_t bytes, ze_command_list_handle_t, uint8_t) {
  auto description = typed<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  void *block;
  check(zeMemAllocDevice(driver().context, &description, bytes, 64, driver().device, &block));
  return block;
}

void mgpuMemFree(void *block, ze_command_list_handle_t) {
  check(zeMemFree(driver().context, block));
}

void mgpuMemcpy(void *to, void *from, size_t bytes, ze_command_list_handle_t list) {
  check(zeCommandListAppendMemoryCopy(list, to, from, bytes, nullptr, 0, nullptr));
}
}
