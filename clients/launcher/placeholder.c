/* The linker needs a library of this name to make the interposer depend on it. It is never loaded.
 */
typedef int placeholder_t;
