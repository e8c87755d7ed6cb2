#include <stdio.h>
#include <stdlib.h>

#include "libaffine.h"

int main(void) {
  float values[4] = {1, 2, 3, 4};
  for (int call = 0; call < 3; call++, values[3]++) {
    mgpu_f32_2d x = {values, values, 0, {2, 2}, {2, 1}}, y;
    _mlir_ciface_forward(&y, &x);
    float *it = y.aligned;
    printf("call %d: %g %g %g %g\n", call, it[0], it[1], it[2], it[3]);
    free(y.allocated);
  }
  return 0;
}
