"""Turns our Rust declarations into C++ that compiles only if NVIDIA's headers agree with them.

usage: cuda_probe.py cuda|nccl REPOSITORY
"""

import re
import sys
from pathlib import Path

# Types agree if a call cannot tell them apart, except that each handle and enum stays distinct.
PRELUDE = """
#include <cstddef>
#include <type_traits>
template <size_t> struct Integer;
template <class T, class = void> struct Shape { using type = T; };
template <class T> using shape = typename Shape<std::remove_cv_t<T>>::type;
template <class T> struct Shape<T, std::enable_if_t<std::is_integral_v<T>>> {
  using type = Integer<sizeof(T)>;
};
template <> struct Shape<unsigned long long> { using type = void *; };  // CUdeviceptr
template <class T> struct Shape<T *> { using type = shape<T> *; };
template <class...> struct List;
template <class R, class... A> struct Shape<R(A...)> { using type = List<shape<R>, shape<A>...>; };
template <class A, class B> constexpr bool agree = std::is_same_v<shape<A>, shape<B>>;
"""

# The C type behind each Rust name that is not NVIDIA's own.
TYPES = {
    "c_char": "char",
    "c_int": "int",
    "c_uchar": "unsigned char",
    "c_uint": "unsigned",
    "c_ulonglong": "unsigned long long",
    "c_ushort": "unsigned short",
    "c_void": "void",
    "f32": "float",
    "usize": "size_t",
    "hipDevice_t": "CUdevice",
    "hipDeviceptr_t": "CUdeviceptr",
    "hipError_t": "CUresult",
    "hipEvent_t": "CUevent",
    "hipFunction_attribute": "CUfunction_attribute",
    "hipFunction_t": "CUfunction",
    "hipGraphExec_t": "CUgraphExec",
    "hipGraphNode_t": "CUgraphNode",
    "hipGraph_t": "CUgraph",
    "hipHostFn_t": "CUhostFn",
    "hipIpcEventHandle_t": "CUipcEventHandle",
    "hipIpcMemHandle_t": "CUipcMemHandle",
    "hipMemAccessDesc": "CUmemAccessDesc",
    "hipMemAllocationGranularity_flags": "CUmemAllocationGranularity_flags",
    "hipMemAllocationProp": "CUmemAllocationProp",
    "hipMemGenericAllocationHandle_t": "CUmemGenericAllocationHandle",
    "hipMemRangeAttribute": "CUmem_range_attribute",
    "hipModule_t": "CUmodule",
    "hipStreamCaptureMode": "CUstreamCaptureMode",
    "hipStreamCaptureStatus": "CUstreamCaptureStatus",
    "hipStream_t": "CUstream",
    "hipUserObject_t": "CUuserObject",
    "hiprtcProgram": "nvrtcProgram",
    "hiprtcResult": "nvrtcResult",
    "Config": "ncclConfig_t",
    "Window": "ncclWindow_t",
}

# HIP's constants that reach NVIDIA's functions untranslated: a pattern for HIP's names, and the
# prefix of NVIDIA's.
PASSED_THROUGH = [
    (r"hipStream(Default|NonBlocking|CaptureMode\w+|CaptureStatus\w+)", "CU_STREAM_"),
    (r"hipEvent(Default|BlockingSync|DisableTiming|Interprocess|WaitDefault|WaitExternal)", "CU_EVENT_"),
    (r"hipHostMalloc(Portable)", "CU_MEMHOSTALLOC_"),
    (r"hipHostRegister(Portable)", "CU_MEMHOSTREGISTER_"),
    (r"hipMem(AttachGlobal|Advise(?!\w*Grain)\w+|RangeAttribute(?!Coherency)\w+)", "CU_MEM_"),
    (r"hipMem(AllocationTypePinned|LocationTypeDevice)", "CU_MEM_"),
    (r"hipMemAllocation(Granularity\w+)", "CU_MEM_ALLOC_"),
    (r"hipIpcMem(LazyEnablePeerAccess)", "CU_IPC_MEM_"),
    (r"hipGraphExecUpdate(Success|Error\w*)", "CU_GRAPH_EXEC_UPDATE_"),
    (r"hipGraphInstantiateFlag(\w+)", "CUDA_GRAPH_INSTANTIATE_FLAG_"),
    (r"hipGraphDebugDotFlags(\w+)", "CU_GRAPH_DEBUG_DOT_FLAGS_"),
    (r"HIP_FUNC_ATTRIBUTE_(?!MAX$)(\w+)", "CU_FUNC_ATTRIBUTE_"),
    (r"HIP_(IPC_HANDLE_SIZE)", "CU_"),
    (r"HIPRTC_(SUCCESS|ERROR_(?!LINKING)\w+)", "NVRTC_"),
]

# What RCCL has and NCCL does not, and the counts at the ends of enums.
RCCL_ONLY = r"ncclAllToAllv|ncclAllReduceWithBias|ncclNum\w+"


def read(path: Path) -> str:
    """The source on one line, without comments."""
    return " ".join(re.sub(r"//.*", "", path.read_text()).split())


def find(pattern: str, source: str) -> list[tuple[str, ...]]:
    """Finding nothing is an error, so that a change of style cannot switch a check off."""
    matches = [match.groups() for match in re.finditer(pattern, source)]
    if not matches:
        sys.exit(f"nothing matches {pattern}")
    return matches


def c_type(rust: str) -> str:
    *pointers, name = rust.split()
    return TYPES.get(name, name) + " *" * len(pointers)


def members(text: str) -> list[tuple[str, str]]:
    """The name and C type of each field or parameter."""
    return [(name, c_type(rust)) for name, rust in re.findall(r"(\w+): ([^,]+)", text)]


def functions(source: str) -> dict[str, str]:
    return {
        name: f"{c_type(result)}({', '.join(kind for _, kind in members(parameters))})"
        for name, parameters, result in find(r"fn (\w+)\(([^()]*)\) -> ([\w* ]+);", source)
    }


def constants(source: str) -> dict[str, str]:
    number = r"const (\w+): \w+ = (?:\w+\( ?)?(-?\d+|c_int::MIN)(?:,? ?\))?;"
    return {name: value.replace("c_int::MIN", "INT_MIN") for name, value in find(number, source)}


def require(condition: str, about: str) -> None:
    print(f'static_assert({condition}, "{about}");')


def check_value(name: str, value: str) -> None:
    require(f"{name} == {value}", name)


def check_signature(symbol: str, signature: str) -> None:
    require(f"agree<decltype({symbol}), {signature}>", symbol)


def check_symbol(symbol: str, signature: str) -> None:
    print(f"#ifdef {symbol}\n#error {symbol} has a newer version\n#endif")
    check_signature(symbol, signature)


def check_structs(source: str) -> None:
    for name, body in find(r"pub struct (\w+) \{([^}]*)\}", source):
        theirs, fields = c_type(name), members(body)
        print(f"struct Our{name} {{ {' '.join(f'{kind} {field};' for field, kind in fields)} }};")
        require(f"sizeof(Our{name}) == sizeof({theirs})", name)
        for field, kind in fields:
            same_place = f"offsetof(Our{name}, {field}) == offsetof({theirs}, {field})"
            require(f"{same_place} && agree<decltype({theirs}::{field}), {kind}>", field)


def cuda(repository: Path) -> None:
    print("#include <cuda.h>\n#include <nvrtc.h>", PRELUDE)
    crate = repository / "hip-sys"
    adapter = {path.stem: read(path) for path in (crate / "src/nvidia").glob("*.rs")}
    hip = " ".join(read(crate / file) for file in ["bindings/hip.rs", "bindings/hiprtc.rs", "src/compat.rs"])

    own = functions(adapter["cuda"]) | functions(adapter["nvrtc"])
    for symbol, signature in own.items():
        check_symbol(symbol, signature)
    for (needs,) in find(r"hip\w+ => [\w:]+ \[([^]]*)\]", adapter["symbols"]):
        for symbol in re.findall(r"\w+", needs):
            require(str(symbol in own).lower(), f"a shim needs {symbol}, which is not declared")
    signatures = functions(hip)
    for name, symbol, older in find(r"(hip\w+) => (\w+)(?: or (\w+))?,", adapter["symbols"]):
        if symbol == "cuStreamGetCaptureInfo_v2":
            # CUDA 12.0 has no newer version. CUDA 13 exports this one but no longer declares it.
            print("#if CUDA_VERSION < 13000")
            check_signature(symbol, signatures[name].replace("unsigned long long", "cuuint64_t"))
            print("#endif")
        else:
            check_symbol(symbol, signatures[name])
        if older:
            check_signature(older, signatures[name])

    check_structs(adapter["cuda"])
    for name, rust in find(r"type (CU\w+) = ([^;]+);", adapter["cuda"]):
        require(f"sizeof({name}) == sizeof({c_type(rust)})", name)
    require("sizeof(CUipcMemHandle) == CU_IPC_HANDLE_SIZE", "CUipcMemHandle")
    require("sizeof(CUipcEventHandle) == CU_IPC_HANDLE_SIZE", "CUipcEventHandle")
    require("sizeof(CUmemAccessDesc) == 12 && offsetof(CUmemAccessDesc, flags) == 8", "CUmemAccessDesc")
    for field, offset in [("location", 8), ("allocFlags.reserved", 28)]:
        require(f"offsetof(CUmemAllocationProp, {field}) == {offset}", field)
    require("sizeof(CUmemAllocationProp) == 32", "CUmemAllocationProp")

    for name, value in constants(adapter["cuda"]).items():
        check_value(name, value)
    for name, value in find(r"=> (CU_\w+) = (\d+),", adapter["attributes"]):
        check_value(name, value)
    values = constants(hip)
    for name, twin in find(r"(hip\w+) == (CUDA_\w+),", adapter["errors"]):
        check_value(twin, values[name])
    check_value("CU_MEMHOSTREGISTER_DEVICEMAP", values["hipHostRegisterMapped"])
    check_value("CU_MEM_ACCESS_FLAGS_PROT_READWRITE", values["hipMemAccessFlagsProtReadWrite"])
    for pattern, prefix in PASSED_THROUGH:
        for name, rest in find(f"(?m)^({pattern})$", "\n".join(values)):
            check_value(prefix + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", rest).upper(), values[name])


def nccl(repository: Path) -> None:
    print("#include <climits>\n#include <cuda.h>\n#include <nccl.h>", PRELUDE)
    generated = read(repository / "rccl-sys/bindings/rccl.rs")
    compat = read(repository / "rccl-sys/src/compat.rs")

    def is_shared(name: str) -> bool:
        return name.startswith("nccl") and not re.fullmatch(RCCL_ONLY, name)

    for name, signature in [*functions(generated).items(), *functions(compat).items()]:
        if name in ("ncclGather", "ncclScatter", "ncclAllToAll"):
            print("#if NCCL_VERSION_CODE >= 22800")
            check_symbol(name.replace("AllToAll", "AlltoAll"), signature)
            print("#endif")
        elif is_shared(name):
            check_symbol(name, signature)
    for name, value in constants(generated).items():
        if is_shared(name) or name == "NCCL_UNIQUE_ID_BYTES":
            check_value(name, value)
    require("sizeof(ncclUniqueId) == NCCL_UNIQUE_ID_BYTES", "ncclUniqueId")
    for name, value in constants(compat).items():
        check_value(name, value)

    # The configuration grows with each release, so only the one that it names has its size.
    [(magic, version)] = find(r"magic: (\w+), version: (\d+),", compat)
    print("constexpr ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;")
    check_value("initial.magic", magic.replace("_", ""))
    for (field,) in find(r"(\w+): UNSET,", compat):
        check_value(f"initial.{field}", "NCCL_CONFIG_UNDEF_INT")
    print("#ifdef SAME_RELEASE_AS_CONFIG")
    check_value("initial.version", version)
    check_structs(compat)
    print("#endif")


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("cuda", "nccl"):
        sys.exit(__doc__)
    {"cuda": cuda, "nccl": nccl}[sys.argv[1]](Path(sys.argv[2]))
