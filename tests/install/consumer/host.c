/* Fills device memory and reads it back. */
#include <mgpu.h>

int main(void) {
  uint32_t words[4] = {0};
  mgpuStream stream = mgpuStreamCreate();
  void *block = mgpuMemAlloc(sizeof words, stream, 0);
  mgpuMemset32(block, 42, 4, stream);
  mgpuMemcpy(words, block, sizeof words, stream);
  mgpuMemFree(block, stream);
  mgpuStreamSynchronize(stream);
  mgpuStreamDestroy(stream);
  return words[0] == 42 && words[3] == 42 ? 0 : 1;
}
