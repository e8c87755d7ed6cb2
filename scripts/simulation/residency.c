/* A Level Zero driver that is Intel's, which it links, except that making memory resident succeeds.
 * The simulation has no memory to do that with, and SYCL's second adapter cannot run without it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <level_zero/ze_ddi.h>
#include <level_zero/ze_ddi_common.h>

static ze_result_t do_nothing(ze_context_handle_t context, ze_device_handle_t device, void *memory,
                              size_t bytes) {
  (void)context, (void)device, (void)memory, (void)bytes;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t version, ze_context_dditable_t *given) {
  void *intel = dlopen("libze_intel_gpu.so.1", RTLD_NOW | RTLD_NOLOAD);
  ze_pfnGetContextProcAddrTable_t fill = dlsym(intel, __func__);
  ze_pfnInit_t start = dlsym(intel, "zeInit");
  ze_pfnDriverGet_t list = dlsym(intel, "zeDriverGet");

  /* A loader calls through the table that it is given, or through the one behind each handle. */
  ze_context_dditable_t *tables[] = {given, given};
  ze_result_t status = fill(version, given);
  ze_driver_handle_t driver;
  uint32_t count = 1;
  if (start(0) == ZE_RESULT_SUCCESS && list(&count, &driver) == ZE_RESULT_SUCCESS && count == 1)
    tables[1] = ((ze_handle_t *)driver)->pCore->Context;
  for (int index = 0; index < 2; ++index) {
    tables[index]->pfnMakeMemoryResident = do_nothing;
    tables[index]->pfnEvictMemory = do_nothing;
  }
  return status;
}
