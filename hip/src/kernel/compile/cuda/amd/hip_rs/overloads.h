// CUDA's functions of floats under their names for doubles. HIP would compute a double instead. They
// are templates, so that a release or a program which has one keeps its own.
#pragma once
#include <hip_rs/vectors.h>

#define __HIP_RS_OF_FLOAT(name) \
  template <class = void> __HIP_RS_FN float name(float x) { return name##f(x); }
__HIP_RS_OF_FLOAT(rsqrt)
__HIP_RS_OF_FLOAT(rcbrt)
__HIP_RS_OF_FLOAT(exp10)
__HIP_RS_OF_FLOAT(sinpi)
__HIP_RS_OF_FLOAT(cospi)
__HIP_RS_OF_FLOAT(erfinv)
__HIP_RS_OF_FLOAT(erfcinv)
__HIP_RS_OF_FLOAT(erfcx)
__HIP_RS_OF_FLOAT(normcdf)
__HIP_RS_OF_FLOAT(normcdfinv)
__HIP_RS_OF_FLOAT(j0)
__HIP_RS_OF_FLOAT(j1)
__HIP_RS_OF_FLOAT(y0)
__HIP_RS_OF_FLOAT(y1)
__HIP_RS_OF_FLOAT(cyl_bessel_i0)
__HIP_RS_OF_FLOAT(cyl_bessel_i1)

template <class = void> __HIP_RS_FN float jn(int n, float x) { return jnf(n, x); }
template <class = void> __HIP_RS_FN float yn(int n, float x) { return ynf(n, x); }
template <class = void> __HIP_RS_FN void sincos(float x, float *s, float *c) { sincosf(x, s, c); }
template <class = void> __HIP_RS_FN void sincospi(float x, float *s, float *c) { sincospif(x, s, c); }
template <class = void> __HIP_RS_FN float __tanhf(float x) { return tanhf(x); }
