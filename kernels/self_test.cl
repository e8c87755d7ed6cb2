// The kernel of `mgpu devices --test`.
kernel void scale_and_number(global int *data, int factor) {
  size_t i = get_global_id(0);
  data[i] = data[i] * factor + (int)i;
}
