fn main() {
    nvptx_builder::build(["kernels", "single", "tiled", "elementwise"]);
}
