//! Programs that would race or hang must not compile. `TRYBUILD=overwrite` renews the messages.

#[test]
fn unsafe_patterns_do_not_compile() {
    // This package's PTX has none of those programs' groups.
    if std::env::var_os("WARPWEFT_PTX").is_some() {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        return assert!(again.env_remove("WARPWEFT_PTX").status().unwrap().success());
    }
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
