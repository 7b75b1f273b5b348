//! Kernels' names as the source spells them, and the types in those names.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// Starts the name of a kernel that exists only to record another's type in its own mangled name.
const PROBE: &str = "__hip_rs_type_of_";
const MOST_SUGGESTIONS: usize = 8;

/// A kernel of a module, from [`Module::kernels`](crate::Module::kernels). It displays as the source
/// spells it, with its parameters if its symbol is mangled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelName {
    demangled: String,
    symbol: String,
}

impl KernelName {
    pub(super) fn new(symbol: &str) -> Self {
        let demangle = |parsed: Symbol<_>| {
            parsed.demangle_with_options(&DemangleOptions::new().no_return_type()).ok()
        };
        // Without the prefix, a name such as `f` would be read as a mangled type.
        let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
        let function = parsed.and_then(demangle).filter(|name| split_call(name).is_some());
        let demangled = function.unwrap_or_else(|| symbol.to_owned());
        Self { demangled, symbol: symbol.to_owned() }
    }

    /// The name in the code, which is mangled unless the kernel is `extern "C"`.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// The name with its namespaces and template arguments, such as `ops::scale<float>`.
    pub fn name(&self) -> &str {
        split_call(&self.demangled).map_or(&self.demangled, |(name, _)| name)
    }

    /// The types of its parameters, if its symbol is mangled.
    pub(super) fn parameters(&self) -> Option<Vec<&str>> {
        split_call(&self.demangled).map(|(_, parameters)| parameters)
    }

    pub(super) fn is_probe(&self) -> bool {
        self.demangled.starts_with(PROBE)
    }

    /// The types of the parameters of the kernel with that symbol, if this is its probe.
    pub(super) fn parameters_of(&self, symbol: &str) -> Option<Vec<&str>> {
        let function_type = self.name().strip_prefix(PROBE)?.strip_prefix(symbol)?;
        let function_type = function_type.strip_prefix('<')?.strip_suffix('>')?;
        split_call(function_type.trim_end()).map(|(_, parameters)| parameters)
    }

    /// Whether a user may mean this kernel by `wanted`. Spaces do not count.
    pub(super) fn answers_to(&self, wanted: &str) -> bool {
        let letters = |text: &str| text.replace(char::is_whitespace, "");
        let wanted = letters(wanted.trim().trim_start_matches(['&', ':']));
        [self.symbol(), self.name(), &self.demangled].into_iter().any(|it| letters(it) == wanted)
    }

    /// Like [`answers_to`](Self::answers_to), also for spellings such as `half` and `uint32_t`.
    pub(super) fn answers_loosely_to(&self, wanted: &str) -> bool {
        let wanted = usual_spelling(wanted);
        [self.name(), &self.demangled].into_iter().any(|it| usual_spelling(it) == wanted)
    }
}

/// Other spellings of a type, and the one that its mangled name has. Longer ones come first.
const SPELLINGS: &[(&str, &str)] = &[
    ("( anonymous namespace ) : :", ""),
    ("std : :", ""),
    ("long long int", "long"),
    // Which of the two a 64-bit typedef means depends on the headers.
    ("long long", "long"),
    ("long int", "long"),
    ("short int", "short"),
    ("unsigned int", "unsigned"),
    ("uint", "unsigned"),
    ("size_t", "unsigned long"),
    ("int8_t", "signed char"),
    ("uint8_t", "unsigned char"),
    ("int16_t", "short"),
    ("uint16_t", "unsigned short"),
    ("int32_t", "int"),
    ("uint32_t", "unsigned"),
    ("int64_t", "long"),
    ("uint64_t", "unsigned long"),
    ("half", "__half"),
    ("half2", "__half2"),
    ("nv_bfloat16", "__nv_bfloat16"),
    ("nv_bfloat162", "__nv_bfloat162"),
];

/// One text for all the usual spellings of a name, in which a number has no type.
fn usual_spelling(name: &str) -> String {
    let is_in_word = |letter: char| letter == '_' || letter.is_alphanumeric();
    let spaced = |it: char| if is_in_word(it) { it.to_string() } else { format!(" {it} ") };
    let spaced: String = name.trim().trim_start_matches(['&', ':']).chars().map(spaced).collect();
    let mut words = Vec::new();
    for word in spaced.split_whitespace() {
        if !word.starts_with(|first: char| first.is_ascii_digit()) {
            words.push(word);
            continue;
        }
        // The demangler writes `(unsigned int)4`.
        let end = words.len() - usize::from(words.last() == Some(&"-"));
        if words[..end].last() == Some(&")") {
            words.drain(words.iter().rposition(|&it| it == "(").unwrap_or(end)..end);
        }
        words.push(word.trim_end_matches(['u', 'l', 'U', 'L']));
    }
    // With two spaces between words, neighbouring matches share none.
    let apart = |text: &str| format!(" {} ", text.replace(' ', "  "));
    let respell = |text: String, &(other, usual)| text.replace(&apart(other), &apart(usual));
    SPELLINGS.iter().fold(apart(&words.join(" ")), respell).replace(' ', "")
}

impl fmt::Display for KernelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.demangled)
    }
}

/// Splits `name(a, b<c, d>)` into the name and the items in the last parentheses.
fn split_call(text: &str) -> Option<(&str, Vec<&str>)> {
    let inside = text.strip_suffix(')')?;
    let (mut items, mut end, mut depth) = (Vec::new(), inside.len(), 0);
    for (at, letter) in inside.char_indices().rev() {
        match letter {
            ',' | '(' if depth == 0 => {
                items.extend(Some(inside[at + 1..end].trim()).filter(|it| !it.is_empty()));
                end = at;
                if letter == '(' {
                    items.reverse();
                    return Some((inside[..at].trim_end(), items));
                }
            }
            ')' | '>' | ']' => depth += 1,
            '(' | '<' | '[' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The kernels whose names are most like `wanted`, best first.
pub(super) fn near_misses<'a>(kernels: &'a [KernelName], wanted: &str) -> Vec<&'a KernelName> {
    let stem = |name: &str| {
        let plain = name.split(['<', '(']).next().unwrap_or(name);
        plain.rsplit("::").next().unwrap_or(plain).trim().to_lowercase()
    };
    let wanted = stem(KernelName::new(wanted).name());
    let rated = kernels.iter().map(|it| (strsim::jaro_winkler(&stem(it.name()), &wanted), it));
    let is_small = kernels.len() <= MOST_SUGGESTIONS;
    let mut rated: Vec<_> = rated.filter(|&(likeness, _)| is_small || likeness > 0.7).collect();
    rated.sort_by(|a, b| b.0.total_cmp(&a.0));
    rated.into_iter().map(|(_, kernel)| kernel).take(MOST_SUGGESTIONS).collect()
}

/// What makes the compiler record the type of a kernel that may be `extern "C"`.
pub(super) struct Probe {
    /// It goes after the user's source.
    pub(super) source: String,
    pub(super) expression: String,
}

/// `None` for a name that only a mangled symbol can have, which has the types already.
pub(super) fn probe(kernel: &str) -> Option<Probe> {
    let symbol = kernel.trim().trim_start_matches("::");
    symbol.chars().all(|letter| letter == '_' || letter.is_ascii_alphanumeric()).then(|| Probe {
        source: format!("\n\ntemplate <class> __global__ void {PROBE}{symbol}() {{}}\n"),
        expression: format!("{PROBE}{symbol}<decltype({kernel})>"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mangled_name_gives_its_name_and_types() {
        let kernel = KernelName::new("_ZN3ops5scaleIfLi4EEEvPKT_4PairIifEm");
        assert_eq!(kernel.name(), "ops::scale<float, 4>");
        let types = ["float const*", "Pair<int, float>", "unsigned long"];
        assert_eq!(kernel.parameters().unwrap(), types);
        assert!(kernel.answers_to("&ops::scale<float,4>") && !kernel.answers_to("ops::scale"));
        assert_eq!(KernelName::new("_Z4nonev").parameters(), Some(Vec::new()));
    }

    #[test]
    fn a_plain_name_has_no_types() {
        for name in ["f", "scale", "_Zoo"] {
            let kernel = KernelName::new(name);
            assert_eq!((kernel.name(), kernel.parameters()), (name, None));
        }
    }
}
