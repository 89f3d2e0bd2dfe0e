//! The examples' solvers in single precision, from the same source.

#[expect(non_camel_case_types, reason = "it stands in for the primitive type")]
type f64 = f32;

include!("../../examples/solvers/src/kernels.rs");
