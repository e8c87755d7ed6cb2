kernel void add(global float *sum, global const float *a, global const float *b) {
  const size_t i = get_global_id(0);
  sum[i] = a[i] + b[i];
}

kernel void add_four(global float *sum, global const float *a, global const float *b,
                     global const float *c, global const float *d) {
  const size_t i = get_global_id(0);
  sum[i] += a[i] + b[i] + c[i] + d[i];
}
