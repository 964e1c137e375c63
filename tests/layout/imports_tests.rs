//! The check for import cycles, on small made-up crates.

use greenroom_test_support::World;

use crate::imports::{between_top_level_modules, on_cycles};

fn cycles(files: &[(&str, &str)]) -> Vec<String> {
    let imports = between_top_level_modules(&World::new(files).path(""));
    on_cycles(&imports).iter().map(ToString::to_string).collect()
}

/// Whether module `a`, with this code, imports `b`. Module `b` imports `a`, and `c` imports nothing.
fn closes_cycle(root: &str, code: &str) -> bool {
    let root = format!("mod a; mod b; mod c; {root}");
    !cycles(&[("lib.rs", &root), ("a.rs", code), ("b.rs", "use crate::a::A;"), ("c.rs", "")]).is_empty()
}

#[test]
fn long_cycle_is_reported_with_files_and_lines_and_without_the_imports_beside_it() {
    let found = cycles(&[
        ("lib.rs", "mod a; mod b; mod c; mod above; mod below;"),
        ("a.rs", "use crate::{\n    below::Below,\n    b::B,\n};"),
        ("b/mod.rs", "mod inner;"),
        ("b/inner.rs", "\nuse super::super::c;"),
        ("c.rs", "mod inner;"),
        ("c/inner.rs", "fn f() {\n\n\n    crate::a::f()\n}"),
        ("above.rs", "use crate::{a, b, c, below};"),
        ("below.rs", ""),
    ]);
    assert_eq!(found, ["a.rs:3: a -> b", "b/inner.rs:2: b -> c", "c/inner.rs:4: c -> a"]);
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    for code in [
        "use crate::b;",
        "pub use crate::b::B as Other;",
        "use crate::{c, b::B};",
        "use crate::{c::{self, C}, {b::{self}}};",
        "use {std::fs, crate::b::*};",
        "use super::b::B;",
        "use self::super::b::B;",
        "mod inner { use super::super::b::B; }",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "fn f() { use crate::b::B; }",
        "struct A(Vec<crate::b::B>);",
        "impl super::b::Trait for A {}",
        "fn f() { <A as crate::b::Trait>::f() }",
        "fn f(crate::b::B { x }: B) {}",
        "fn f() { assert!(matches!(x, Some(crate::b::B))) }",
        "fn f() { record! { field: super::b::B } }",
        "macro_rules! m { () => { $crate::b::f() } }",
        "macro_rules! m { () => { use $crate::{c, b::B}; } }",
        "#[derive(crate::b::Trait)] struct A;",
        "use crate::*;",
        "use super::*;",
        "use crate as root;",
        "use crate::{self as root};",
    ] {
        assert!(closes_cycle("", code), "{code}");
    }
}

#[test]
fn item_of_the_root_leads_to_the_module_behind_it() {
    for root in [
        "pub use b::Thing;",
        "use crate::b::{Other, inner::Thing};",
        "pub use self::b::B as Thing;",
        "pub use b::inner; pub use inner::Thing;",
        "pub use b::*;",
        "pub type Thing = b::B;",
        "use b::B; pub struct Thing(B);",
    ] {
        assert!(closes_cycle(root, "use crate::Thing;"), "{root}");
        assert!(closes_cycle(root, "fn f(_: super::Thing) {}"), "{root}");
    }
    for root in ["pub use c::Thing; pub use b::B;", "pub use other_crate::b::Thing;", "pub struct Thing; pub use b::B;"]
    {
        assert!(!closes_cycle(root, "use crate::Thing;"), "{root}");
    }
}

#[test]
fn comments_strings_and_namesakes_are_no_imports() {
    for code in [
        "// use crate::b::B;",
        "/* use crate::b::B; */",
        "/// See [`crate::b::B`].\nstruct A;",
        r##"const TEXT: [&str; 2] = ["crate::b::B", r#"use crate::b;"#];"##,
        r#"fn f() { println!("crate::b::B") }"#,
        "use other_crate::b::B;",
        "use crate::c::b;",
        "use crate::a::b;",
        "mod b {} use b::B; use self::b::C;",
        "mod b {} mod inner { use super::b::B; use super::*; }",
        "pub(crate) struct A; pub(super) fn f(&self) { m!(self, pub(crate) b) }",
    ] {
        assert!(!closes_cycle("", code), "{code}");
    }
}

#[test]
#[should_panic(expected = "a.rs:2:")]
fn file_that_does_not_parse_fails_the_check() {
    closes_cycle("", "\nuse use;");
}

#[test]
#[should_panic(expected = "cannot read")]
fn module_without_its_file_fails_the_check() {
    closes_cycle("mod missing;", "");
}
