//! Provides the declarations of RCCL.

mod generator;

use generator::{Api, Twin};

const RCCL: Api = Api {
    name: "rccl",
    header: "rccl/rccl.h",
    includes: "#include <rccl/rccl.h>\n",
    // RCCL includes two C++ headers of HIP, for the sake of one type.
    stand_ins: &[
        (
            "hip/hip_runtime.h",
            "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>
            typedef struct ihipStream_t *hipStream_t;\n",
        ),
        ("hip/hip_fp16.h", ""),
    ],
    names: "(nccl|NCCL|rccl|RCCL|msccl).*",
    // This one is `hip_sys`'s.
    excluded: "i?hipStream_t",
    oldest: ("NCCL_VERSION_CODE", 21304),
    twins: &[Twin {
        rust: "crate::compat::Config",
        c: &["ncclConfig_t"],
        fields: &[
            "size",
            "magic",
            "version",
            "blocking",
            "cgaClusterSize",
            "minCTAs",
            "maxCTAs",
            "netName",
            "splitShare",
            "trafficClass",
            "commName",
            "collnetEnable",
            "CTAPolicy",
            "shrinkShare",
            "nvlsCTAs",
        ],
        grows: true,
    }],
};

fn main() -> std::process::ExitCode {
    generator::run(&[RCCL])
}
