// The kernels that most tests of the C ABI use.

// values[i] = values[i] * 3 + amount: the result shows the order of several launches.
kernel void step(global uint *values, uint amount) {
  const size_t i = get_global_id(0);
  values[i] = values[i] * 3 + amount;
}

// As `step`, from an offset, as a kernel reaches a memref through its aligned pointer.
kernel void step_at(global uint *values, long offset, uint amount) {
  const long i = offset + get_global_id(0);
  values[i] = values[i] * 3 + amount;
}

kernel void copy_words(global uint *to, global const uint *from) {
  const size_t i = get_global_id(0);
  to[i] = from[i];
}

kernel void store_byte(global uchar *bytes, long offset, uchar value) { bytes[offset] = value; }

// Stores `value` after some tens of milliseconds, so that a missing wait shows.
kernel void store_slowly(global uint *to, uint value, uint rounds) {
  uint x = value;
  for (uint round = 0; round < rounds; ++round)
    x = (x ^ (x >> 7)) * 1103515245u + round;
  to[0] = value;
  to[1] = x;
}

// Raises flags[mine], then spins, for a bounded time, until flags[other] is raised.
// flags[2 + mine] becomes 1 if it was, and 2 if the time ran out.
kernel void meet(volatile global int *flags, int mine, int other, ulong spins) {
  atomic_xchg(&flags[mine], 1);
  while (spins > 0 && atomic_add(&flags[other], 0) == 0)
    --spins;
  atomic_xchg(&flags[2 + mine], spins > 0 ? 1 : 2);
}

kernel void ignore_first(global uint *unused, global uint *to) { to[0] = 7; }

kernel void store_if(global uint *maybe, uint wanted) {
  if (wanted)
    maybe[0] = 1;
}

// Writes through a pointer that is stored in memory.
kernel void store_indirectly(global const ulong *table, long index, uint value) {
  ((global uint *)table[0])[index] = value;
}

kernel void nothing(void) {}

kernel void address_of(global uint *pointer, global ulong *seen) { seen[0] = (ulong)pointer; }
