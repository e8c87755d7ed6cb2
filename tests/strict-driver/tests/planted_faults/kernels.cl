kernel void store(global int *to, int value) { to[get_global_id(0)] = value; }

kernel void store_through(global ulong *pointer) { *(global int *)*pointer = 7; }

kernel void greet(void) { printf("from the kernel\n"); }
