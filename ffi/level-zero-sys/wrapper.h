#include <stdbool.h>

#include <level_zero/loader/ze_loader.h>
#include <level_zero/ze_api.h>

// Intel's own entry points, found with zeDriverGetExtensionFunctionAddress. No packaged header
// declares them.
typedef ze_result_t (*zex_pfnKernelGetArgumentSize_t)(ze_kernel_handle_t kernel, uint32_t index,
                                                      uint32_t *size);
typedef ze_result_t (*zex_pfnKernelGetArgumentType_t)(ze_kernel_handle_t kernel, uint32_t index,
                                                      uint32_t *length, char *text);
