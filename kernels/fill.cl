// Fills 64-byte lines on a CPU device, where the driver's own fill is four times slower than
// memset. Each work-item takes a long run of them, so that the stores stream.
kernel void mgpu_fill(global uint16 *lines, uint pattern, ulong count, ulong lines_per_item) {
  const ulong begin = get_global_id(0) * lines_per_item;
  const ulong end = min(begin + lines_per_item, count);
  for (ulong line = begin; line < end; ++line)
    lines[line] = pattern;
}
