//! Comparing a parameter's type in Rust with its type in C++.

use std::any::{TypeId, type_name};
use std::fmt;

use crate::base::{DType, F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz};

/// A parameter as Rust declares it.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "it is public only for sealed traits")]
pub struct ParameterType {
    pub(super) is_pointer: bool,
    pub(super) size: usize,
    /// Of the value or of what it points to, if that is a number.
    dtype: Option<DType>,
    name: &'static str,
}

/// The numbers of C++ as they are demangled, and what may stand for each.
const NUMBERS: &[(&[&str], &[DType])] = &[
    (&["char"], &[DType::I8, DType::U8]),
    (&["signed char"], &[DType::I8]),
    (&["unsigned char", "bool"], &[DType::U8]),
    (&["short"], &[DType::I16]),
    (&["unsigned short"], &[DType::U16]),
    (&["int"], &[DType::I32]),
    (&["unsigned int"], &[DType::U32]),
    (&["long", "long long"], &[DType::I64]),
    (&["unsigned long", "unsigned long long"], &[DType::U64]),
    (&["float"], &[DType::F32]),
    (&["double"], &[DType::F64]),
    (&["__half", "_Float16"], &[DType::F16]),
    (&["__nv_bfloat16", "__hip_bfloat16", "hip_bfloat16"], &[DType::BF16]),
    (&["__nv_fp8_e4m3", "__hip_fp8_e4m3"], &[DType::F8E4M3]),
    (&["__nv_fp8_e5m2", "__hip_fp8_e5m2"], &[DType::F8E5M2]),
    (&["__hip_fp8_e4m3_fnuz"], &[DType::F8E4M3Fnuz]),
    (&["__hip_fp8_e5m2_fnuz"], &[DType::F8E5M2Fnuz]),
];

const INTEGERS: [DType; 8] =
    [DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U32, DType::I64, DType::U64];

fn dtype_of<T: 'static>() -> Option<DType> {
    macro_rules! find {
        ($($rust:ty => $dtype:ident),*) => {
            $(if TypeId::of::<T>() == TypeId::of::<$rust>() {
                return Some(DType::$dtype);
            })*
        };
    }
    find!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32);
    find!(i64 => I64, u64 => U64, isize => I64, usize => U64, f32 => F32, f64 => F64);
    find!(F8E4M3 => F8E4M3, F8E5M2 => F8E5M2, F8E4M3Fnuz => F8E4M3Fnuz, F8E5M2Fnuz => F8E5M2Fnuz);
    #[cfg(feature = "half")]
    find!(half::f16 => F16, half::bf16 => BF16);
    None
}

fn unqualified(cpp: &str) -> &str {
    let qualifiers = [" const", " volatile", " restrict"];
    qualifiers.iter().find_map(|it| cpp.strip_suffix(it)).map_or(cpp, unqualified)
}

impl ParameterType {
    pub(super) fn value<T: 'static>() -> Self {
        Self {
            is_pointer: false,
            size: size_of::<T>(),
            dtype: dtype_of::<T>(),
            name: type_name::<T>(),
        }
    }

    pub(super) fn pointer<T: 'static>() -> Self {
        Self { is_pointer: true, size: size_of::<usize>(), ..Self::value::<T>() }
    }

    /// Whether it can stand for that demangled type. Sizes are compared elsewhere.
    pub(super) fn suits(self, cpp: &str) -> bool {
        let cpp = unqualified(cpp);
        // A pointer to an array or a function has its star in parentheses.
        let is_bracketed = cpp.ends_with([')', ']']) && cpp.contains("(*");
        let pointee = cpp.strip_suffix(['*', '&']).map(unqualified);
        if self.is_pointer != (pointee.is_some() || is_bracketed) {
            return false;
        }
        let Some(dtype) = self.dtype else { return true };
        let cpp = pointee.unwrap_or(cpp);
        match NUMBERS.iter().find(|(names, _)| names.contains(&cpp)) {
            Some((_, dtypes)) => dtypes.contains(&dtype),
            None if cpp.ends_with('*') => dtype == DType::U64,
            // The name of an enum looks like that of a struct.
            None => self.is_pointer || INTEGERS.contains(&dtype),
        }
    }
}

impl fmt::Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_pointer { write!(f, "Pointer<{}>", self.name) } else { f.write_str(self.name) }
    }
}

#[cfg(test)]
mod tests {
    use super::ParameterType as P;

    #[test]
    fn numbers_must_be_the_same() {
        assert!(P::value::<f32>().suits("float") && P::value::<usize>().suits("unsigned long"));
        assert!(!P::value::<f32>().suits("int") && !P::value::<u32>().suits("int"));
        assert!(P::pointer::<f32>().suits("float const volatile* restrict"));
        assert!(
            !P::pointer::<i32>().suits("float const*") && !P::pointer::<u16>().suits("__half*")
        );
    }

    #[test]
    fn pointers_and_values_do_not_mix() {
        assert!(!P::value::<usize>().suits("void*") && !P::pointer::<u64>().suits("unsigned long"));
        assert!(
            P::pointer::<usize>().suits("float* const*") && !P::pointer::<f32>().suits("float**")
        );
        assert!(
            P::pointer::<f32>().suits("float (*) [4]") && !P::pointer::<u8>().suits("Box<int*>")
        );
    }

    #[test]
    fn other_types_suit_by_their_size_alone() {
        assert!(P::value::<[f32; 2]>().suits("float2") && P::pointer::<f32>().suits("float4*"));
        assert!(P::value::<i32>().suits("Mode") && !P::value::<f32>().suits("Mode"));
    }
}
