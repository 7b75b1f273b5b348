//! Runs bindgen, and rewrites its `extern` blocks as one table of function pointers.

use std::path::Path;

use syn::{Expr, ForeignItem, Item, Lit};

use super::{Api, Result};

/// What a header declares.
pub(super) struct Declarations {
    /// Types and constants.
    pub items: Vec<Item>,
    functions: Vec<syn::Signature>,
}

impl Declarations {
    pub(super) fn parse(api: &Api, wrapper: &Path, search_path: &[&Path]) -> Result<Self> {
        let rust_target = bindgen::RustTarget::stable(85, 0).map_err(|error| error.to_string())?;
        let tokens = bindgen::builder()
            .header(wrapper.to_string_lossy())
            .clang_args(search_path.iter().map(|folder| format!("-I{}", folder.display())))
            .allowlist_item(api.names)
            .blocklist_item(api.excluded)
            // A newer library returns codes that the header lacks, which a Rust enum cannot hold.
            .default_enum_style(bindgen::EnumVariation::NewType {
                is_bitfield: false,
                is_global: false,
            })
            .disable_nested_struct_naming()
            .derive_default(true)
            .generate_comments(false)
            .generate_cstr(true)
            .layout_tests(false)
            .use_core()
            .rust_target(rust_target)
            .rust_edition(bindgen::RustEdition::Edition2024)
            .formatter(bindgen::Formatter::None)
            .generate()?
            .to_string();
        let tokens = tokens.replace(":: core :: ffi :: ", "").replace(":: core :: option :: ", "");

        let mut declarations = Self { items: Vec::new(), functions: Vec::new() };
        for item in syn::parse_file(&tokens)?.items {
            declarations.add(item);
        }
        Ok(declarations)
    }

    fn add(&mut self, item: Item) {
        match item {
            Item::ForeignMod(block) => {
                self.functions.extend(block.items.into_iter().filter_map(|item| match item {
                    ForeignItem::Fn(function) => Some(function.sig),
                    _ => None,
                }));
            }
            item => self.items.push(item),
        }
    }

    /// The value of an integer macro.
    pub(super) fn constant(&self, name: &str) -> Option<u64> {
        self.items.iter().find_map(|item| match item {
            Item::Const(constant) if constant.ident == name => match &*constant.expr {
                Expr::Lit(syn::ExprLit { lit: Lit::Int(value), .. }) => value.base10_parse().ok(),
                _ => None,
            },
            _ => None,
        })
    }

    pub(super) fn to_rust(&self) -> String {
        let (items, functions) = (&self.items, &self.functions);
        let items = prettyplease::unparse(&syn::parse_quote! { use core::ffi::*; #(#items)* });
        // prettyplease lays out an `extern` block well, and the body of a macro badly.
        let table = prettyplease::unparse(&syn::parse_quote! { extern "C" { #(#functions;)* } });
        items + &table.replacen("extern \"C\"", "crate::function_table!", 1)
    }
}
