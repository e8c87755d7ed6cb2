"""Usage: host.py RUNTIME PROGRAM. Calls the runtime, then an MLIR program in a shared object."""

import ctypes
import sys
from ctypes import c_size_t, c_uint8, c_uint32, c_uint64, c_void_p

runtime = ctypes.CDLL(sys.argv[1], mode=ctypes.RTLD_GLOBAL)
runtime.mgpuMemAlloc.argtypes = [c_uint64, c_void_p, c_uint8]
runtime.mgpuMemAlloc.restype = c_void_p
runtime.mgpuMemset32.argtypes = [c_void_p, c_uint32, c_size_t, c_void_p]
runtime.mgpuStreamSynchronize.argtypes = [c_void_p]

block = runtime.mgpuMemAlloc(16, None, 1)
runtime.mgpuMemset32(block, 42, 4, None)
runtime.mgpuStreamSynchronize(None)
assert list((c_uint32 * 4).from_address(block)) == [42] * 4

sys.exit(ctypes.CDLL(sys.argv[2]).main())
