// Kernels that report what their launch gave them.

kernel void scalars(char a, long b, short c, double d, int e, float f, global double *seen) {
  seen[0] = a;
  seen[1] = b;
  seen[2] = c;
  seen[3] = d;
  seen[4] = e;
  seen[5] = f;
}

kernel void vectors(float3 three, char2 two, int16 sixteen, global float *seen) {
  seen[0] = three.x;
  seen[1] = three.z;
  seen[2] = two.y;
  seen[3] = sixteen.s0;
  seen[4] = sixteen.sf;
}

kernel void sizes(global uint *seen) {
  if (get_global_id(0) + get_global_id(1) + get_global_id(2) != 0)
    return;
  seen[0] = get_num_groups(0);
  seen[1] = get_num_groups(1);
  seen[2] = get_num_groups(2);
  seen[3] = get_local_size(0);
  seen[4] = get_local_size(1);
  seen[5] = get_local_size(2);
}

// Each thread fills a row of `words` in local memory, and sums the opposite thread's.
kernel void sum_rows(global uint *sums, uint words, local uint *rows) {
  const uint me = get_local_id(0), other = get_local_size(0) - 1 - me;
  for (uint i = 0; i < words; ++i)
    rows[me * words + i] = me + 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint sum = 0;
  for (uint i = 0; i < words; ++i)
    sum += rows[other * words + i];
  sums[me] = sum;
}

// Counts the words of `first` that filling `second` has left alone.
kernel void two_buffers(global uint *intact, uint words, volatile local uint *first,
                        volatile local uint *second) {
  for (uint i = 0; i < words; ++i)
    first[i] = 1;
  for (uint i = 0; i < words; ++i)
    second[i] = 0;
  uint sum = 0;
  for (uint i = 0; i < words; ++i)
    sum += first[i];
  intact[0] = sum;
}

__attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed_block(global uint *to) {
  to[0] = 1;
}
