kernel void divide(global double *values) {
  values[0] /= values[1];
}
