/* The C ABI that MLIR's gpu dialect is lowered to, as mgpu-oneapi implements it.
 *
 * No function returns a status: on an error the library prints the cause on stderr and ends the
 * process with status 1. Every function may be called from any thread.
 *
 * SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
 */
#ifndef MGPU_H
#define MGPU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Checked ids, not pointers. A stream and an event are accepted in each other's place. A NULL
 * stream is one ordinary stream for each device. */
typedef void *mgpuModule;
typedef void *mgpuFunction;
typedef void *mgpuStream;
typedef void *mgpuEvent;

/* Devices */

/* Picks the device of the calling thread, and of the threads that never picked one. */
void mgpuSetDefaultDevice(int32_t index);

/* Modules. Both loaders take SPIR-V, SPIR-V text and native binaries, and copy the data. */

mgpuModule mgpuModuleLoad(const void *data, size_t size);
/* Finds the module's end itself. `optLevel` is ignored, as is the size that MLIR 23 adds. */
mgpuModule mgpuModuleLoadJIT(void *data, int32_t optLevel);
/* Queued launches still run. */
void mgpuModuleUnload(mgpuModule module);
/* The result is valid while the module is loaded. */
mgpuFunction mgpuModuleGetFunction(mgpuModule module, const char *name);

/* Launches. The grid counts work-groups. `params[i]` points at argument i, and is read before the
 * call returns. `smem` is the size of the dynamic local memory. `extra` is ignored. */

void mgpuLaunchKernel(mgpuFunction function, intptr_t gridX, intptr_t gridY, intptr_t gridZ,
                      intptr_t blockX, intptr_t blockY, intptr_t blockZ, int32_t smem,
                      mgpuStream stream, void **params, void **extra, size_t paramsCount);
/* The cluster must be 1x1x1. */
void mgpuLaunchClusterKernel(mgpuFunction function, intptr_t clusterX, intptr_t clusterY,
                             intptr_t clusterZ, intptr_t gridX, intptr_t gridY, intptr_t gridZ,
                             intptr_t blockX, intptr_t blockY, intptr_t blockZ, int32_t smem,
                             mgpuStream stream, void **params, void **extra);
/* The grid must be one work-group, and the cluster 0x0x0 or 1x1x1. */
void mgpuLaunchKernelCooperative(mgpuFunction function, intptr_t gridX, intptr_t gridY,
                                 intptr_t gridZ, intptr_t clusterX, intptr_t clusterY,
                                 intptr_t clusterZ, intptr_t blockX, intptr_t blockY,
                                 intptr_t blockZ, int32_t smem, mgpuStream stream, void **params,
                                 void **extra);

/* Streams and events. Either may be leaked, or used after it was destroyed. */

/* An in-order stream on the current device. */
mgpuStream mgpuStreamCreate(void);
void mgpuStreamSynchronize(mgpuStream stream);
void mgpuStreamDestroy(mgpuStream stream);
/* Later work on the stream waits for the event's latest record. Does not block. */
void mgpuStreamWaitEvent(mgpuStream stream, mgpuEvent event);
/* An event that was never recorded is complete. */
mgpuEvent mgpuEventCreate(void);
void mgpuEventRecord(mgpuEvent event, mgpuStream stream);
void mgpuEventSynchronize(mgpuEvent event);
void mgpuEventDestroy(mgpuEvent event);

/* Memory */

/* Aligned to 64 bytes, on the stream's device. Zero bytes give NULL. */
void *mgpuMemAlloc(uint64_t bytes, mgpuStream stream, uint8_t isHostShared);
/* Never blocks. Work that is already queued, on any stream, may go on using the block. */
void mgpuMemFree(void *ptr, mgpuStream stream);
/* In stream order. With host memory on either side, these three are done when they return. */
void mgpuMemcpy(void *dst, void *src, size_t bytes, mgpuStream stream);
void mgpuMemset32(void *dst, uint32_t value, size_t count, mgpuStream stream);
void mgpuMemset16(void *dst, uint16_t value, size_t count, mgpuStream stream);

/* Host registration. Kernels are given registered memory at its host address. */

void mgpuMemHostRegister(void *ptr, uint64_t bytes);
/* Waits for queued work. */
void mgpuMemHostUnregister(void *ptr);
/* `descriptor` is that of a ranked, contiguous memref. */
void mgpuMemHostRegisterMemRef(int64_t rank, void *descriptor, int64_t elementBytes);
void mgpuMemHostUnregisterMemRef(int64_t rank, void *descriptor, int64_t elementBytes);

typedef struct {
  float *allocated, *aligned;
  int64_t offset, size, stride;
} mgpuMemRef1dFloat;

typedef struct {
  int32_t *allocated, *aligned;
  int64_t offset, size, stride;
} mgpuMemRef1dInt32;

/* Both return the same memory, with `aligned` in both pointers. */
mgpuMemRef1dFloat mgpuMemGetDeviceMemRef1dFloat(float *allocated, float *aligned, int64_t offset,
                                                int64_t size, int64_t stride);
mgpuMemRef1dInt32 mgpuMemGetDeviceMemRef1dInt32(int32_t *allocated, int32_t *aligned,
                                                int64_t offset, int64_t size, int64_t stride);

/* NVIDIA's tensor maps. Both always fail; they exist so that programs link. */

void *mgpuTensorMapEncodeTiledMemref(int64_t rank, void *descriptor, int32_t dataType,
                                     int32_t interleave, int32_t swizzle, int32_t l2Promotion,
                                     int32_t oobFill, int64_t *boxDims);
void mgpuTensorMapEncodeTiled(void *map, int32_t dataType, uint32_t rank, void *address,
                              const uint64_t *dims, const uint64_t *strideBytes,
                              const uint32_t *boxDims, const uint32_t *elementStrides,
                              int32_t interleave, int32_t swizzle, int32_t l2Promotion,
                              int32_t oobFill);

#ifdef __cplusplus
}
#endif

#endif
