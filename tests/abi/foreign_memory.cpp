// Stands for another library that allocates in SYCL's default context, as PyTorch does.
#include <sycl/sycl.hpp>

extern "C" void *allocate_elsewhere(size_t bytes) {
  return sycl::malloc_device(bytes, sycl::queue(sycl::cpu_selector_v));
}
