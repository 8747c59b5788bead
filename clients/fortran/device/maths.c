/* The maths intrinsics that flang leaves to its runtime or to the C library, over libdevice. */
#include <float.h>
#include <stdint.h>

double __nv_fmod(double value, double divisor);
double __nv_ldexp(double value, int exponent);
double __nv_frexp(double value, int *exponent);
double __nv_hypot(double x, double y);
double __nv_atan2(double y, double x);
double __nv_exp(double value);
double __nv_log(double value);
double __nv_sin(double value);
double __nv_cos(double value);
double __nv_sinh(double value);
double __nv_cosh(double value);

static int exponent_of(double value) {
  int exponent = INT32_MAX;
  if (__builtin_isfinite(value))
    __nv_frexp(value, &exponent);
  return exponent;
}

#define REAL(kind, type, LIMITS)                                                                   \
  type _FortranAModReal##kind(type value, type divisor, const char *file, int line) {              \
    (void)file, (void)line;                                                                        \
    return (type)__nv_fmod(value, divisor);                                                        \
  }                                                                                                \
  type _FortranAModuloReal##kind(type value, type divisor, const char *file, int line) {           \
    type rest = _FortranAModReal##kind(value, divisor, file, line);                                \
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;                       \
  }                                                                                                \
  int _FortranAExponent##kind##_4(type value) {                                                    \
    return exponent_of(value);                                                                     \
  }                                                                                                \
  type _FortranAFraction##kind(type value) {                                                       \
    return __builtin_isfinite(value) ? (type)__nv_frexp(value, &(int){0}) : __builtin_nanf("");    \
  }                                                                                                \
  type _FortranAScale##kind(type value, int64_t power) {                                           \
    return (type)__nv_ldexp(value, power > 4096 ? 4096 : power < -4096 ? -4096 : (int)power);      \
  }                                                                                                \
  type _FortranASpacing##kind(type value) {                                                        \
    if (!__builtin_isfinite(value))                                                                \
      return __builtin_nanf("");                                                                   \
    type step = (type)__nv_ldexp(1, exponent_of(value) - LIMITS##_MANT_DIG);                       \
    return value != 0 && step > LIMITS##_MIN ? step : LIMITS##_MIN;                                \
  }

REAL(4, float, FLT)
REAL(8, double, DBL)

/* nearest calls these. A GPU keeps no exception flags. */
int _FortranAMapException(int exceptions) {
  return exceptions;
}

void _FortranAferaiseexcept(int exceptions) {
  (void)exceptions;
}

/* olmem_flang/intrinsics.py passes complex numbers of any kind by address, in double precision. */
typedef struct number {
  double re, im;
} number_t;

static number_t multiply(number_t a, number_t b) {
  return (number_t){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

void olm_device_complex_sinh(number_t *z) {
  *z = (number_t){__nv_sinh(z->re) * __nv_cos(z->im), __nv_cosh(z->re) * __nv_sin(z->im)};
}

void olm_device_complex_cosh(number_t *z) {
  *z = (number_t){__nv_cosh(z->re) * __nv_cos(z->im), __nv_sinh(z->re) * __nv_sin(z->im)};
}

void olm_device_complex_pow(number_t *z, const number_t *power) {
  if (z->re == 0 && z->im == 0) {
    z->re = power->re == 0 && power->im == 0;
    return;
  }
  number_t logarithm = {__nv_log(__nv_hypot(z->re, z->im)), __nv_atan2(z->im, z->re)};
  number_t product = multiply(logarithm, *power);
  double size = __nv_exp(product.re);
  *z = (number_t){size * __nv_cos(product.im), size * __nv_sin(product.im)};
}

void olm_device_complex_powi(number_t *z, int64_t power) {
  number_t base = *z;
  if (power < 0) {
    double size = __nv_hypot(z->re, z->im);
    base = (number_t){z->re / size / size, -z->im / size / size};
  }
  *z = (number_t){1, 0};
  for (uint64_t left = power < 0 ? -(uint64_t)power : (uint64_t)power; left; left /= 2) {
    if (left % 2)
      *z = multiply(*z, base);
    base = multiply(base, base);
  }
}
