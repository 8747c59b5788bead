global uint ready;

__attribute__((constructor)) void construct(void) {
  ready = 1;
}

kernel void is_ready(global uint *out) {
  *out = ready;
}
