// The little of libcu++ that only repeats the standard library.
#pragma once
#include <hip_rs/cmath.h>
#include <hip_rs/limits.h>
#include <hip_rs/stdint.h>
#include <hip_rs/utility.h>

namespace cuda {
namespace std { using namespace ::std; }
}
