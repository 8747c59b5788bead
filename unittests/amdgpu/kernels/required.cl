/* Only OpenCL can require a group size. As a second object file it also brings a second note. */
__attribute__((reqd_work_group_size(8, 4, 2))) __kernel void required_group(void) {}
