//! `npb`, which itself compares its results with the published ones.

use warpweft::{Device, Queue, Result};
use warpweft_tests::on_both_devices;

use crate::{example, number, output_of, value};

on_both_devices!(cg_verifies, mg_verifies, ep_verifies, an_unknown_class_is_refused);

fn verified(queue: &Queue, benchmark: &str, class: &str) -> String {
    let output = output_of(example(queue, "npb").args([benchmark, "--class", class]));
    assert_eq!(value(&output, "device"), queue.device().to_string());
    assert_eq!(value(&output, "class"), class.to_uppercase());
    assert_eq!(value(&output, "verified"), "true");
    output
}

fn cg_verifies(queue: &Queue) -> Result<()> {
    let output = verified(queue, "cg", "S");
    assert!((number(&output, "zeta") - 8.5971775078648).abs() < 1e-9, "{output}");
    assert!(number(&output, "residual") < 1e-12, "{output}");
    Ok(())
}

fn mg_verifies(queue: &Queue) -> Result<()> {
    let output = verified(queue, "mg", "s");
    assert!((number(&output, "norm") - 5.307707005734e-5).abs() < 1e-12, "{output}");
    Ok(())
}

fn ep_verifies(queue: &Queue) -> Result<()> {
    let output = verified(queue, "ep", "S");
    assert!((number(&output, "sx") + 3247.83465203474).abs() < 1e-4, "{output}");
    assert!((number(&output, "sy") + 6958.407078382297).abs() < 1e-4, "{output}");
    assert_eq!(
        value(&output, "counts"),
        "[6140517, 5865300, 1100361, 68546, 1648, 17, 0, 0, 0, 0]"
    );
    Ok(())
}

fn an_unknown_class_is_refused(queue: &Queue) -> Result<()> {
    let output = example(queue, "npb").args(["cg", "--class", "Z"]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("S, W, A, B"));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_larger_classes_verify_on_the_gpu() {
    let queue = Queue::on(&Device::gpu().unwrap()).unwrap();
    for benchmark in ["cg", "mg", "ep"] {
        for class in ["W", "A", "B"] {
            verified(&queue, benchmark, class);
        }
    }
}
