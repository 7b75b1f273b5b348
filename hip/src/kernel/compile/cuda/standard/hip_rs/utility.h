// The parts of <type_traits>, <utility> and <algorithm> that kernels commonly use.
#ifndef __HIP_RS_UTILITY_H
#define __HIP_RS_UTILITY_H

namespace std {
template <class T, T v> struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = v;
  constexpr __device__ operator T() const { return v; }
  constexpr __device__ T operator()() const { return v; }
};
template <bool v> using bool_constant = integral_constant<bool, v>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
using nullptr_t = decltype(nullptr);
template <class...> using void_t = void;

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool b, class T = void> using enable_if_t = typename enable_if<b, T>::type;
template <bool, class T, class F> struct conditional { using type = F; };
template <class T, class F> struct conditional<true, T, F> { using type = T; };
template <bool b, class T, class F> using conditional_t = typename conditional<b, T, F>::type;

#define __HIP_RS_REMOVES(name, Pattern)                        \
  template <class T> struct name { using type = T; };          \
  template <class T> struct name<Pattern> { using type = T; }; \
  template <class T> using name##_t = typename name<T>::type;
__HIP_RS_REMOVES(remove_const, const T)
__HIP_RS_REMOVES(remove_volatile, volatile T)
template <class T> struct remove_cv : remove_const<remove_volatile_t<T>> {};
template <class T> using remove_cv_t = typename remove_cv<T>::type;

template <class T> __device__ T &&declval() noexcept;

template <class T, class U> struct is_same : false_type {};
template <class T> struct is_same<T, T> : true_type {};
template <class T, class U> constexpr bool is_same_v = is_same<T, U>::value;
template <class T, class... U> constexpr bool __is_one_of = (is_same_v<remove_cv_t<T>, U> || ...);
template <class T> constexpr bool __points = false;
template <class T> constexpr bool __points<T *> = true;

#define __HIP_RS_TRAIT(name, ...)                                  \
  template <class T> struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class T> constexpr bool name##_v = name<T>::value;
__HIP_RS_TRAIT(is_void, __is_one_of<T, void>)
__HIP_RS_TRAIT(is_const, is_same_v<T, const T>)
__HIP_RS_TRAIT(is_pointer, __points<remove_cv_t<T>>)
__HIP_RS_TRAIT(is_enum, __is_enum(T))
__HIP_RS_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))
__HIP_RS_TRAIT(is_floating_point, __is_one_of<T, float, double>)
__HIP_RS_TRAIT(is_signed, is_floating_point_v<T> || (char(-1) < 0 && __is_one_of<T, char>) ||
                              __is_one_of<T, signed char, short, int, long, long long>)
__HIP_RS_TRAIT(is_unsigned, (char(-1) > 0 && __is_one_of<T, char>) ||
                                __is_one_of<T, bool, unsigned char, unsigned short, unsigned,
                                            unsigned long, unsigned long long>)
__HIP_RS_TRAIT(is_arithmetic, is_signed_v<T> || is_unsigned_v<T>)
__HIP_RS_TRAIT(is_integral, is_arithmetic_v<T> && !is_floating_point_v<T>)

template <class T> constexpr __device__ const T &min(const T &a, const T &b) { return b < a ? b : a; }
template <class T> constexpr __device__ const T &max(const T &a, const T &b) { return a < b ? b : a; }
template <class T> constexpr __device__ const T &clamp(const T &x, const T &low, const T &high) {
  return x < low ? low : high < x ? high : x;
}
template <class T> __device__ void swap(T &a, T &b) {
  T held = static_cast<T &&>(a);
  a = static_cast<T &&>(b);
  b = static_cast<T &&>(held);
}
}  // namespace std
#endif
