/* What `olmem run` arranges for the interposer. The variables are not for users to set. */
#ifndef OLM_LAUNCHER_CONTRACT_H
#define OLM_LAUNCHER_CONTRACT_H

/* Set if each process is to end with an account. */
#define OLM_RUN_STATS "OLM_RUN_STATS"
/* The absolute path that each process derives its recording's from. */
#define OLM_RUN_RECORD "OLM_RUN_RECORD"
/* When the command started, in nanoseconds of CLOCK_REALTIME_COARSE, which dates files. */
#define OLM_RUN_STARTED "OLM_RUN_STARTED"
/* Set if the program gets the SYCL adapter in place of the interposer. */
#define OLM_RUN_SYCL "OLM_RUN_SYCL"

/* Both from the folder that has libolmem. */
#define OLM_RUN_INTERPOSER "olmem/run/libcuda.so.1"
#define OLM_RUN_SYCL_ADAPTER "libolmem-sycl.so"

/* Links in the folder that the interposer is loaded from: to the real driver, and to the folder
 * that has libolmem. CMakeLists.txt repeats both. */
#define OLM_RUN_DRIVER "libcuda-driver.so.1"
#define OLM_RUN_LIBRARIES "lib"

/* The one function that tells the interposer from a driver. See plugin_driver.c. */
#define OLM_RUN_FIND "olmem_run_find"

#endif
