fn main() {
    nvptx_builder::build(["solvers"]);
}
