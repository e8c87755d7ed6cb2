// Stands for another library that allocates in SYCL's default context, as PyTorch does.
#include <sycl/sycl.hpp>

extern "C" void *allocate_elsewhere(size_t bytes) {
  return sycl::malloc_device(bytes, sycl::queue(sycl::cpu_selector_v));
}

extern "C" void *make_queue(bool in_order) {
  return in_order ? new sycl::queue(sycl::cpu_selector_v, sycl::property::queue::in_order{})
                  : new sycl::queue(sycl::cpu_selector_v);
}

extern "C" void copy_on(sycl::queue *queue, void *to, const void *from, size_t bytes) {
  queue->memcpy(to, from, bytes);
}
