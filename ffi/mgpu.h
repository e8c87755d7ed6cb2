/* The C ABI that MLIR's gpu dialect is lowered to, as mgpu-oneapi implements it.
 *
 * MLIR's functions return no status: on an error the library prints the cause on stderr and ends the
 * process with status 1, unless the call is inside mgpuTry. Any thread may call any function.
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
/* In stream order. These three are done with host memory when they return. */
void mgpuMemcpy(void *dst, void *src, size_t bytes, mgpuStream stream);
void mgpuMemset32(void *dst, uint32_t value, size_t count, mgpuStream stream);
void mgpuMemset16(void *dst, uint16_t value, size_t count, mgpuStream stream);

/* Host registration. Kernels are given registered memory at its host address. */

void mgpuMemHostRegister(void *ptr, uint64_t bytes);
/* Waits for the queued work that may use the range. */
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

/* Sparse descriptors. They borrow device arrays, with coordinates from 0, and may be destroyed
 * while work that uses them is queued.
 *
 *   ptp, itp: positions and coordinates, unsigned: 1 is 16-bit, 2 is 32-bit, 3 is 64-bit
 *   dtp, ctp: values and compute type: 0 f32, 1 f64, 2 f16, 3 i8, 10 i32, 14 bf16
 *   modes:    0 as it is, 1 or 2 transposed
 */

typedef void *mgpuDnVec;
typedef void *mgpuDnMat;
typedef void *mgpuSpMat;
typedef void *mgpuSpGEMMDescr;

/* These four do nothing, and need not be called. */
void mgpuCreateSparseEnv(void);
void mgpuDestroySparseEnv(void);
void mgpuCreateSparseLtEnv(void);
void mgpuDestroySparseLtEnv(void);

mgpuDnVec mgpuCreateDnVec(intptr_t size, void *values, int32_t dtp, mgpuStream stream);
void mgpuDestroyDnVec(mgpuDnVec vector, mgpuStream stream);
/* Row-major. */
mgpuDnMat mgpuCreateDnMat(intptr_t rows, intptr_t cols, void *values, int32_t dtp,
                          mgpuStream stream);
void mgpuDestroyDnMat(mgpuDnMat matrix, mgpuStream stream);

mgpuSpMat mgpuCreateCoo(intptr_t rows, intptr_t cols, intptr_t nnz, void *rowCrd, void *colCrd,
                        void *values, int32_t itp, int32_t dtp, mgpuStream stream);
/* `pairs` holds a row and a column for each entry. */
mgpuSpMat mgpuCreateCooAoS(intptr_t rows, intptr_t cols, intptr_t nnz, void *pairs, void *values,
                           int32_t itp, int32_t dtp, mgpuStream stream);
mgpuSpMat mgpuCreateCsr(intptr_t rows, intptr_t cols, intptr_t nnz, void *pos, void *crd,
                        void *values, int32_t ptp, int32_t itp, int32_t dtp, mgpuStream stream);
mgpuSpMat mgpuCreateCsc(intptr_t rows, intptr_t cols, intptr_t nnz, void *pos, void *crd,
                        void *values, int32_t ptp, int32_t itp, int32_t dtp, mgpuStream stream);
/* `rows`, `cols` and `nnz` count blocks. Each block is row-major. */
mgpuSpMat mgpuCreateBsr(intptr_t rows, intptr_t cols, intptr_t nnz, intptr_t blockRows,
                        intptr_t blockCols, void *pos, void *crd, void *values, int32_t ptp,
                        int32_t itp, int32_t dtp, mgpuStream stream);
void mgpuDestroySpMat(mgpuSpMat matrix, mgpuStream stream);
/* The sizes that the matrix was created with, or the `nnz` that mgpuSpGEMMCompute gave it. */
void mgpuSpMatGetSize(mgpuSpMat matrix, int64_t *rows, int64_t *cols, int64_t *nnz,
                      mgpuStream stream);
void mgpuSetCsrPointers(mgpuSpMat matrix, void *pos, void *crd, void *values, mgpuStream stream);

/* Sparse products, in stream order. `buffer` is a block from mgpuMemAlloc of the size that the
 * matching query returned; with a smaller one or NULL, the library allocates what is missing. */

/* y += op(A) x */
intptr_t mgpuSpMVBufferSize(int32_t mode, mgpuSpMat a, mgpuDnVec x, mgpuDnVec y, int32_t ctp,
                            mgpuStream stream);
void mgpuSpMV(int32_t mode, mgpuSpMat a, mgpuDnVec x, mgpuDnVec y, int32_t ctp, void *buffer,
              mgpuStream stream);
/* C += op(A) op(B) */
intptr_t mgpuSpMMBufferSize(int32_t modeA, int32_t modeB, mgpuSpMat a, mgpuDnMat b, mgpuDnMat c,
                            int32_t ctp, mgpuStream stream);
void mgpuSpMM(int32_t modeA, int32_t modeB, mgpuSpMat a, mgpuDnMat b, mgpuDnMat c, int32_t ctp,
              void *buffer, mgpuStream stream);
/* C += op(A) op(B), at the stored entries of C */
intptr_t mgpuSDDMMBufferSize(int32_t modeA, int32_t modeB, mgpuDnMat a, mgpuDnMat b, mgpuSpMat c,
                             int32_t ctp, mgpuStream stream);
void mgpuSDDMM(int32_t modeA, int32_t modeB, mgpuDnMat a, mgpuDnMat b, mgpuSpMat c, int32_t ctp,
               void *buffer, mgpuStream stream);

/* C = op(A) op(B), where C is CSR. With `bytes` 0, the two middle steps only return a buffer size. */
mgpuSpGEMMDescr mgpuSpGEMMCreateDescr(mgpuStream stream);
intptr_t mgpuSpGEMMWorkEstimation(mgpuSpGEMMDescr product, int32_t modeA, int32_t modeB,
                                  mgpuSpMat a, mgpuSpMat b, mgpuSpMat c, int32_t ctp,
                                  intptr_t bytes, void *buffer, mgpuStream stream);
/* Waits for the stream, and sets the `nnz` of C. */
intptr_t mgpuSpGEMMCompute(mgpuSpGEMMDescr product, int32_t modeA, int32_t modeB, mgpuSpMat a,
                           mgpuSpMat b, mgpuSpMat c, int32_t ctp, intptr_t bytes, void *buffer,
                           mgpuStream stream);
/* Writes all three arrays of C. It reads A and B again, which must not have changed. */
void mgpuSpGEMMCopy(mgpuSpGEMMDescr product, int32_t modeA, int32_t modeB, mgpuSpMat a, mgpuSpMat b,
                    mgpuSpMat c, int32_t ctp, mgpuStream stream);
void mgpuSpGEMMDestroyDescr(mgpuSpGEMMDescr product, mgpuStream stream);

/* 2:4 SpMM: C += op(A) op(B). All three are stored in full, row-major. Descriptors live in the
 * caller's storage, of which the first 8 bytes are used. */
void mgpuCusparseLtCreate2To4SpMat(void *storage, intptr_t rows, intptr_t cols, void *values,
                                   int32_t dtp, mgpuStream stream);
void mgpuDestroyCuSparseLtSpMat(void *storage, mgpuStream stream);
void mgpuCreateCuSparseLtDnMat(void *storage, intptr_t rows, intptr_t cols, void *values,
                               int32_t dtp, mgpuStream stream);
void mgpuDestroyCuSparseLtDnMat(void *storage, mgpuStream stream);
/* Gives the sizes of the three buffers, and stores the modes in A. Here `ctp` is 0 for floating
 * point and 1 for integers. With `prune` 1 or 2, it prunes the values of A in place. */
void mgpuCuSparseLtSpMMBufferSize(int64_t sizes[3], int32_t modeA, int32_t modeB, void *a, void *b,
                                  void *c, int32_t ctp, int32_t prune, mgpuStream stream);
void mgpuCuSparseLtSpMM(void *a, void *b, void *c, void *workspace, void *compressed, void *scratch,
                        mgpuStream stream);

/* NVIDIA's tensor maps. Both always fail; they exist so that programs link. */

void *mgpuTensorMapEncodeTiledMemref(int64_t rank, void *descriptor, int32_t dataType,
                                     int32_t interleave, int32_t swizzle, int32_t l2Promotion,
                                     int32_t oobFill, int64_t *boxDims);
void mgpuTensorMapEncodeTiled(void *map, int32_t dataType, uint32_t rank, void *address,
                              const uint64_t *dims, const uint64_t *strideBytes,
                              const uint32_t *boxDims, const uint32_t *elementStrides,
                              int32_t interleave, int32_t swizzle, int32_t l2Promotion,
                              int32_t oobFill);

/* For hosts. MLIR calls none of these, and other runtime libraries lack them. */

/* A stream over the host's own in-order queue, so that the work of both is in one order. The same
 * queue gives the same stream. The library must run on that back end, in the same context: the
 * default one. mgpuStreamDestroy waits for such a stream. */
mgpuStream mgpuStreamFromSycl(void *queue /* sycl::queue * */);
/* Keep the list until then, and do not use it from another thread during a call of this library. */
mgpuStream mgpuStreamFromLevelZero(void *context, void *device, void *immediateList);

enum {
  MGPU_ERROR_INVALID_ARGUMENT,
  MGPU_ERROR_INVALID_MODULE,
  MGPU_ERROR_BUILD_FAILED,
  MGPU_ERROR_UNSUPPORTED,
  MGPU_ERROR_OUT_OF_MEMORY,
  MGPU_ERROR_MEMORY_FAULT,
  MGPU_ERROR_NO_DEVICE,
  MGPU_ERROR_DEVICE_LOST, /* No later call on the device works. */
  MGPU_ERROR_DRIVER,
  MGPU_ERROR_SETTING,
  MGPU_ERROR_IO,
  MGPU_ERROR_CLOSED, /* The process is exiting, or is a forked child. */
  MGPU_ERROR_INTERNAL
};

typedef struct {
  int32_t kind;
  const char *kindName, *call, *cause, *device /* or NULL */, *advice;
} mgpuError;

/* Runs body(argument), and returns NULL. If a call of this library fails on this thread meanwhile,
 * it returns the error instead, as if by longjmp: no destructor of the frames in between runs.
 * Later calls work. Guards may nest. */
mgpuError *mgpuTry(void (*body)(void *), void *argument);
/* The same for a function of up to 16 integers or pointers, which suits callers such as ctypes. Its
 * result is stored in words[0], which must exist. */
mgpuError *mgpuTryCall(void (*function)(void), uint64_t *words, size_t count);
void mgpuErrorDestroy(mgpuError *error);

#ifdef __cplusplus
}
#endif

#endif
