// The parts of <type_traits>, <utility> and <algorithm> that kernels commonly use.
#ifndef __HIP_RS_UTILITY_H
#define __HIP_RS_UTILITY_H

namespace std {
template <class _T, _T v> struct integral_constant {
  using value_type = _T;
  using type = integral_constant;
  static constexpr _T value = v;
  constexpr __device__ operator _T() const { return v; }
  constexpr __device__ _T operator()() const { return v; }
};
template <bool v> using bool_constant = integral_constant<bool, v>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
using nullptr_t = decltype(nullptr);
template <class...> using void_t = void;

template <bool, class _T = void> struct enable_if {};
template <class _T> struct enable_if<true, _T> { using type = _T; };
template <bool b, class _T = void> using enable_if_t = typename enable_if<b, _T>::type;
template <bool, class _T, class _F> struct conditional { using type = _F; };
template <class _T, class _F> struct conditional<true, _T, _F> { using type = _T; };
template <bool b, class _T, class _F> using conditional_t = typename conditional<b, _T, _F>::type;

#define __HIP_RS_REMOVES(name, Pattern)                          \
  template <class _T> struct name { using type = _T; };          \
  template <class _T> struct name<Pattern> { using type = _T; }; \
  template <class _T> using name##_t = typename name<_T>::type;
__HIP_RS_REMOVES(remove_const, const _T)
__HIP_RS_REMOVES(remove_volatile, volatile _T)
template <class _T> struct remove_cv : remove_const<remove_volatile_t<_T>> {};
template <class _T> using remove_cv_t = typename remove_cv<_T>::type;

template <class _T> __device__ _T &&declval() noexcept;

template <class _T, class _U> struct is_same : false_type {};
template <class _T> struct is_same<_T, _T> : true_type {};
template <class _T, class _U> constexpr bool is_same_v = is_same<_T, _U>::value;
template <class _T, class... _U> constexpr bool __is_one_of = false;
template <class _T, class _U, class... Rest>
constexpr bool __is_one_of<_T, _U, Rest...> = is_same_v<remove_cv_t<_T>, _U> || __is_one_of<_T, Rest...>;
template <class _T> constexpr bool __points = false;
template <class _T> constexpr bool __points<_T *> = true;

#define __HIP_RS_TRAIT(name, ...)                                    \
  template <class _T> struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class _T> constexpr bool name##_v = name<_T>::value;
__HIP_RS_TRAIT(is_void, __is_one_of<_T, void>)
__HIP_RS_TRAIT(is_const, is_same_v<_T, const _T>)
__HIP_RS_TRAIT(is_pointer, __points<remove_cv_t<_T>>)
__HIP_RS_TRAIT(is_enum, __is_enum(_T))
__HIP_RS_TRAIT(is_trivially_copyable, __is_trivially_copyable(_T))
__HIP_RS_TRAIT(is_floating_point, __is_one_of<_T, float, double>)
__HIP_RS_TRAIT(is_signed, is_floating_point_v<_T> || (char(-1) < 0 && __is_one_of<_T, char>) ||
                              __is_one_of<_T, signed char, short, int, long, long long>)
__HIP_RS_TRAIT(is_unsigned, (char(-1) > 0 && __is_one_of<_T, char>) ||
                                __is_one_of<_T, bool, unsigned char, unsigned short, unsigned,
                                            unsigned long, unsigned long long>)
__HIP_RS_TRAIT(is_arithmetic, is_signed_v<_T> || is_unsigned_v<_T>)
__HIP_RS_TRAIT(is_integral, is_arithmetic_v<_T> && !is_floating_point_v<_T>)

template <class _T> constexpr __device__ const _T &min(const _T &a, const _T &b) { return b < a ? b : a; }
template <class _T> constexpr __device__ const _T &max(const _T &a, const _T &b) { return a < b ? b : a; }
template <class _T> constexpr __device__ const _T &clamp(const _T &x, const _T &low, const _T &high) {
  return x < low ? low : high < x ? high : x;
}
template <class _T> __device__ void swap(_T &a, _T &b) {
  _T held = static_cast<_T &&>(a);
  a = static_cast<_T &&>(b);
  b = static_cast<_T &&>(held);
}
}  // namespace std
#endif
