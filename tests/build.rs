fn main() {
    // `compile_fail` builds this package again, and runs none of its groups.
    if std::env::var_os("WARPWEFT_COMPILE_FAIL").is_none() {
        nvptx_builder::build(["kernels"]);
    }
}
