/* Kernels with what is particular to Level Zero's parameters. */
global uint table[4] = {10, 20, 30, 40};

typedef struct record {
  uchar tag;
  global uint *out;
  ushort weights[3];
  uint3 vector;
} record_t;

typedef struct __attribute__((packed)) tight {
  uchar tag;
  ulong wide;
} tight_t;

typedef struct __attribute__((aligned(32))) roomy {
  uint value;
} roomy_t;

kernel void sum_structs(uchar first, record_t record, tight_t tight, roomy_t roomy, uint3 vector) {
  *record.out = first + record.tag + record.weights[2] + record.vector.z + tight.tag +
                (uint)tight.wide + roomy.value + vector.z + table[3];
}

/* Each work item reads what the one at the other end of its group wrote. */
kernel void mirror(global uint *out, local uchar *bytes, uint seed, local ulong *words) {
  local uint fixed[256];
  size_t here = get_local_id(0);
  size_t there = get_local_size(0) - 1 - here;
  bytes[here] = here;
  words[here] = seed;
  fixed[here] = get_group_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = bytes[there] + (uint)words[there] + 1000 * fixed[there];
}

kernel void follow(global uint *global *link, global uint *optional, ulong number) {
  **link = (optional ? *optional : 5) + (uint)number;
}

__attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed_group(void) {
}

kernel void take_image(read_only image2d_t image) {
}
