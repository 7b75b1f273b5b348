//! Kernel source as editors save it: with a byte order mark, any line ends, or nothing in it.

use rccl::hip::{Backend, CodeObject, CompileOptions, Module, emulator};

use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{assert_fails, backend, device};

const DECLARES_INTEGERS: Need = Need::That("HIP 6 or later", |machine| {
    machine.backend() != Backend::Nvidia && machine.runtime.version().major >= 6
});

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("hip::saved_source")
            // From HIP 7, fixed-width integers come from a header that is included first.
            .env("HIP_RS_EMULATOR_HIP_VERSION", "7.2.53211")
            .case(every_form_of_a_source_and_a_header_has_its_kernel)
            .case(every_form_keeps_the_line_numbers)
            .case(a_file_without_code_has_no_kernel)
            .case(a_stray_character_is_refused_on_its_line)
            .case(utf_16_is_refused_by_name)
            .case(Case::new(space_may_follow_a_backslash).needs(Need::NOT_NVIDIA))
            .case(Case::new(every_form_gets_fixed_width_integers).needs(DECLARES_INTEGERS)),
    ]
}

const KERNEL: &str = "extern \"C\" __global__ void saved(int *x) {\n  *x = 1;\n}\n";

/// `text` as saved on Windows, on an old Mac, and on Linux without a final line end.
fn forms(text: &str) -> [String; 3] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [windows, text.replace('\n', "\r"), text.trim_end().to_owned()]
}

fn has_kernel(code: &CodeObject) -> Outcome<bool> {
    emulator::register_kernel("saved", |_, (_,): (emulator::Ptr<i32>,)| ());
    // SAFETY: this is the compiler's output.
    Ok(unsafe { Module::load(&device()?, code) }?.function("saved").is_ok())
}

/// How the compiler's log names a line of a file.
fn place(file: &str, line: usize) -> String {
    let is_nvrtc = backend() == Backend::Nvidia;
    if is_nvrtc { format!("{file}({line})") } else { format!("{file}:{line}:") }
}

fn every_form_of_a_source_and_a_header_has_its_kernel() -> Outcome {
    let header = "#define FROM_\\\nHEADER\n// The end.\n";
    let source = r#"#include "saved.h"
        // This comment goes on. \
        #error in a comment
        #ifndef \
            FROM_HEADER
        #error the header was not read
        #endif
        extern "C" __global__ void sa\
ved(int *x) { *x = 1; } // The end.
"#;
    for (source, header) in forms(source).into_iter().zip(forms(header)) {
        let code =
            device()?.compile_with(&source, &CompileOptions::new().header("saved.h", header))?;
        assert!(has_kernel(&code)?, "{source:?}");
    }
    Ok(())
}

fn every_form_keeps_the_line_numbers() -> Outcome {
    for text in forms("#define A \\\n  1\n// A comment.\n\n#error on the fifth\n") {
        assert_fails!(device()?.compile(&text), Compile, &place("kernel.hip", 5), "on the fifth");
        let options = CompileOptions::new().header("saved.h", text);
        let result = device()?.compile_with("#include \"saved.h\"", &options);
        assert_fails!(result, Compile, &place("saved.h", 5));
    }
    Ok(())
}

fn a_file_without_code_has_no_kernel() -> Outcome {
    for text in ["", "\u{feff}", "// saved"] {
        assert!(!has_kernel(&device()?.compile(text)?)?, "{text:?}");
    }
    let options = CompileOptions::new().header("empty.h", "");
    assert!(has_kernel(
        &device()?.compile_with(&format!("#include \"empty.h\"\n{KERNEL}"), &options)?
    )?);
    Ok(())
}

/// Joining two files leaves the second one's byte order mark in the middle.
fn a_stray_character_is_refused_on_its_line() -> Outcome {
    for stray in ['\u{feff}', '\u{200b}', '\u{1a}', '\u{fffd}'] {
        let result = device()?.compile(&format!("// The first file.\n{stray}{KERNEL}"));
        assert_fails!(result, Compile, &place("kernel.hip", 2));
    }
    let outside_code = format!("// \u{feff}\n#if 0\n\u{feff}\n#endif\n{KERNEL}");
    assert!(has_kernel(&device()?.compile(&outside_code)?)?);
    Ok(())
}

fn utf_16_is_refused_by_name() -> Outcome {
    let text = String::from_utf8(KERNEL.encode_utf16().flat_map(u16::to_le_bytes).collect())?;
    assert_fails!(
        device()?.compile(&text),
        InvalidArgument,
        "source has a NUL at byte 1",
        "UTF-16"
    );
    let result = device()?.compile_with(KERNEL, &CompileOptions::new().header("saved.h", text));
    assert_fails!(result, InvalidArgument, "header has a NUL at byte 1", "UTF-16");
    Ok(())
}

fn space_may_follow_a_backslash() -> Outcome {
    let source = format!("// A comment. \\ \t\r\n#error in the comment\r\n{KERNEL}");
    assert!(has_kernel(&device()?.compile(&source)?)?);
    Ok(())
}

fn every_form_gets_fixed_width_integers() -> Outcome {
    let source = format!("#define A \\\n  1\n{}", KERNEL.replace("int *", "int32_t *"));
    for source in forms(&source) {
        assert!(has_kernel(&device()?.compile(&source)?)?, "{source:?}");
    }
    let [wrong, ..] = forms(&format!("{source}#error on the sixth\n"));
    assert_fails!(device()?.compile(&wrong), Compile, "kernel.hip:6:");
    Ok(())
}
