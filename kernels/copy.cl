// Several small copies in one launch of one work-group, which costs a GPU's driver far less than
// a command for each. They run in order. `sizes` holds 16 bits for each, the first lowest.

static void copy(global uchar *to, global const uchar *from, uint bytes) {
  const uint first = get_local_id(0), step = get_local_size(0);
  const bool is_aligned = (((ulong)to | (ulong)from) & 15) == 0;
  const uint lines = is_aligned ? bytes / 16 : 0;
  for (uint line = first; line < lines; line += step)
    ((global uint4 *)to)[line] = ((global const uint4 *)from)[line];
  for (uint byte = 16 * lines + first; byte < bytes; byte += step)
    to[byte] = from[byte];
  barrier(CLK_GLOBAL_MEM_FENCE);
}

#define PAIR(index) global uchar *to##index, global const uchar *from##index
#define COPY(index) copy(to##index, from##index, (ushort)(sizes >> 16 * index))

kernel void mgpu_copy2(ulong sizes, PAIR(0), PAIR(1)) {
  COPY(0);
  COPY(1);
}

kernel void mgpu_copy4(ulong sizes, PAIR(0), PAIR(1), PAIR(2), PAIR(3)) {
  COPY(0);
  COPY(1);
  COPY(2);
  COPY(3);
}
