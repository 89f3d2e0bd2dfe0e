//! Makes each Rust block of the manual a doctest. Those of `unsafe-patterns.md` come from `tests/ui/`.

macro_rules! pages {
    ($($name:ident $file:literal)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $file))]
            mod $name {}
        )*

        #[test]
        fn no_page_or_block_is_left_out() {
            let root = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
            for page in std::fs::read_dir(root.join("docs")).unwrap() {
                let name = format!("docs/{}", page.unwrap().file_name().display());
                let is_covered = [$($file,)* "docs/unsafe-patterns.md"].contains(&name.as_str());
                assert!(is_covered || !name.ends_with(".md"), "{name}");
            }
            for file in [$($file),*] {
                let text = std::fs::read_to_string(root.join(file)).unwrap();
                assert!(!text.lines().any(|line| line.starts_with("```") && line.contains("ignore")), "{file}");
            }
        }
    };
}

pages! {
    readme "README.md"
    architecture "docs/architecture.md"
    calls "docs/calls.md"
    development "docs/development.md"
    from_sycl "docs/from-sycl.md"
    interop "docs/interop.md"
    kernels "docs/kernels.md"
    language "docs/language.md"
    performance "docs/performance.md"
    runtime "docs/runtime.md"
    safety "docs/safety.md"
    scaling "docs/scaling.md"
    shapes "docs/shapes.md"
    teams "docs/teams.md"
    tutorial "docs/tutorial.md"
    building "docs/building.md"
}
