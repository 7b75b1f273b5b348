// The compiler's own functions, under their names in `std`.
#ifndef __HIP_RS_CMATH_H
#define __HIP_RS_CMATH_H
namespace std {
using ::abs; using ::acos; using ::acosh; using ::asin; using ::asinh; using ::atan; using ::atan2;
using ::atanh; using ::cbrt; using ::ceil; using ::copysign; using ::cos; using ::cosh; using ::erf;
using ::erfc; using ::exp; using ::exp2; using ::expm1; using ::fabs; using ::fdim; using ::floor;
using ::fma; using ::fmax; using ::fmin; using ::fmod; using ::frexp; using ::hypot; using ::ilogb;
using ::isfinite; using ::isinf; using ::isnan; using ::ldexp; using ::lgamma; using ::llrint;
using ::llround; using ::log; using ::log10; using ::log1p; using ::log2; using ::logb;
using ::lrint; using ::lround; using ::modf; using ::nearbyint; using ::nextafter; using ::pow;
using ::remainder; using ::rint; using ::round; using ::scalbn; using ::signbit; using ::sin;
using ::sinh; using ::sqrt; using ::tan; using ::tanh; using ::tgamma; using ::trunc;
using ::ceilf; using ::cosf; using ::expf; using ::fabsf; using ::floorf; using ::fmaxf;
using ::fminf; using ::logf; using ::powf; using ::roundf; using ::sinf; using ::sqrtf;
using ::tanhf;
using ::memcpy; using ::memset; using ::printf; using ::size_t;
}  // namespace std
#endif
