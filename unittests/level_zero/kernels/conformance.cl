/* The program that the conformance suite loads. */
global ulong the_tally = 7;

kernel void bump_tally(void) {
  ++the_tally;
}

kernel void add_mixed(uchar a, global ulong *sum, ushort b, uint c) {
  *sum = (ulong)a + b + c;
}

kernel void stamp_words(global uint *words, ulong count, uint seed) {
  for (ulong i = get_global_id(0); i < count; i += get_global_size(0))
    words[i] = seed + (uint)i;
}

kernel void report_shape(global uint *out) {
  vstore3((uint3)(get_num_groups(0), get_num_groups(1), get_num_groups(2)), 0, out);
  vstore3((uint3)(get_local_size(0), get_local_size(1), get_local_size(2)), 1, out);
}
