// Prints after some tens of milliseconds, so that a wait that comes too early misses it.
kernel void greet(global uint *scratch, uint number, uint rounds) {
  uint x = number;
  for (uint round = 0; round < rounds; ++round)
    x = (x ^ (x >> 7)) * 1103515245u + round;
  scratch[0] = x;
  printf("kernel says %u\n", number);
}
