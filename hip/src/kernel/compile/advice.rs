//! What to do about the compiler messages that CUDA source commonly meets.

use super::options::Dialect;

struct Remedy {
    /// The dialect that it is for, unless it is for both.
    dialect: Option<Dialect>,
    /// Pieces of hiprtc's or NVRTC's log.
    symptoms: &'static [&'static str],
    advice: &'static str,
}

const REMEDIES: &[Remedy] = &[
    Remedy {
        dialect: None,
        symptoms: &["unknown argument: '-", "unrecognized option", "unsupported option '-"],
        advice: "hiprtc takes Clang's flags, and NVRTC its own; CompileOptions::fast_math, \
                 flush_denormals and fused_multiply_add work with both, as do `-D` and `-I`",
    },
    Remedy {
        dialect: Some(Dialect::Native),
        symptoms: &[
            "error: 'cuda",
            "error: 'cooperative_groups",
            "source file \"cuda",
            "source file \"cooperative_groups",
            "source file \"stdint.h",
            "source file \"cstdint",
            "identifier 'assert'",
            "identifier '__shfl_",
            "identifier '__ballot_sync",
            "identifier 'INFINITY'",
            "identifier \"INFINITY\"",
            "identifier \"__half\"",
            "mask must be a 64-bit integer",
        ],
        advice: "for CUDA source, use CompileOptions::dialect(Dialect::Cuda), which has CUDA's \
                 headers and intrinsics on both vendors",
    },
    Remedy {
        dialect: None,
        symptoms: &["source file \"hip/"],
        advice: "NVRTC has no headers of HIP's; put that include under `#ifdef __HIP__`",
    },
    Remedy {
        dialect: Some(Dialect::Cuda),
        symptoms: &["source file \"cuda", "source file \"cooperative_groups", "source file \"crt/"],
        advice: "CUDA's headers were not found; install the toolkit and set CUDA_HOME, or install \
                 the wheels nvidia-cuda-runtime, nvidia-cuda-crt and nvidia-cuda-cccl beside NVRTC's",
    },
    Remedy {
        dialect: None,
        symptoms: &["unrecognized token\n  \u{feff}"],
        advice: "NVRTC cannot include a file that starts with a byte order mark; save it without \
                 one, or give its text to CompileOptions::header",
    },
    Remedy {
        dialect: Some(Dialect::Cuda),
        symptoms: &["in asm", "<inline asm>", "compile inline asm"],
        advice: "inline PTX cannot run on AMD; write it in C++ under `#ifdef __AMDGCN__`",
    },
    Remedy {
        dialect: Some(Dialect::Cuda),
        symptoms: &[
            "type name 'cudaTexture",
            "type name 'cudaSurface",
            "error: 'mma.h",
            "error: 'thrust/",
            "error: 'cub/",
            "error: 'cuda/",
        ],
        advice: "on AMD the CUDA dialect has no textures, tensor cores, Thrust or CUB, and little of libcu++",
    },
];

pub(super) fn remedies(log: &str, dialect: Dialect) -> impl Iterator<Item = &'static str> {
    let applies = move |remedy: &&Remedy| {
        remedy.dialect.is_none_or(|own| own == dialect)
            && remedy.symptoms.iter().any(|symptom| log.contains(symptom))
    };
    REMEDIES.iter().filter(applies).map(|remedy| remedy.advice)
}

#[cfg(test)]
mod tests {
    use super::{Dialect, remedies};

    #[test]
    fn missing_headers_are_explained_for_each_dialect() {
        let log = "k.cu(1): catastrophic error: cannot open source file \"cuda_fp16.h\"";
        for (dialect, wanted) in [(Dialect::Native, "Dialect::Cuda"), (Dialect::Cuda, "CUDA_HOME")]
        {
            let found: Vec<_> = remedies(log, dialect).collect();
            assert!(matches!(found[..], [remedy] if remedy.contains(wanted)), "{found:?}");
        }
    }

    #[test]
    fn a_mistake_in_the_source_gets_none() {
        let log = "error: use of undeclared identifier 'cuda_stream'";
        assert_eq!(remedies(log, Dialect::Native).count(), 0);
    }
}
