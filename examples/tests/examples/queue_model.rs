//! The examples of devices, queues and concurrency, and the settings that steer them.

use warpweft::{Queue, Result};
use warpweft_tests::{is_gpu, on_both_devices};

use crate::{error_of, example, number, output_of, value};

on_both_devices!(
    devices,
    handshake,
    overlap,
    rendezvous,
    graphs,
    the_device_filter,
    logging,
    two_processes_share_a_device
);

fn passes(output: &str) -> bool {
    output.ends_with("passed\n")
}

fn devices(queue: &Queue) -> Result<()> {
    let output = output_of(&mut example(queue, "devices"));
    assert!(
        passes(&output) && value(&output, "accelerator").starts_with("no accelerator found"),
        "{output}"
    );
    assert_eq!(
        [value(&output, "default"), value(&output, "most memory")],
        [&queue.device().to_string(); 2]
    );
    assert!(
        value(&output, if is_gpu(queue) { "cpu" } else { "gpu" })
            .contains("found with WARPWEFT_DEVICE="),
        "{output}"
    );
    Ok(())
}

fn handshake(queue: &Queue) -> Result<()> {
    for loading in ["LAZY", "EAGER"] {
        assert!(passes(&output_of(
            example(queue, "handshake").env("CUDA_MODULE_LOADING", loading)
        )));
    }
    Ok(())
}

/// That the kernels do overlap is tested with the queues, where no clock on the host is needed.
fn overlap(queue: &Queue) -> Result<()> {
    let output = output_of(example(queue, "overlap").args(["--milliseconds", "30"]));
    assert!(number(&output, "ratio") >= 1.0 && number(&output, "in order") >= 2.0, "{output}");
    Ok(())
}

fn rendezvous(queue: &Queue) -> Result<()> {
    let output = output_of(&mut example(queue, "rendezvous"));
    assert!(passes(&output) && value(&output, "shared").starts_with("two kernels"), "{output}");
    let refusal = error_of(example(queue, "rendezvous").args(["--kernels", "100000000"]));
    assert!(refusal.contains(&format!("limit is {}", value(&output, "limit"))), "{refusal}");
    Ok(())
}

fn graphs(queue: &Queue) -> Result<()> {
    let output = output_of(&mut example(queue, "graphs"));
    assert!(passes(&output));
    assert_eq!(value(&output, "Y with events"), value(&output, "n"));
    Ok(())
}

fn the_device_filter(queue: &Queue) -> Result<()> {
    let list = if is_gpu(queue) { " GPU:0 , cpu" } else { "Cpu:0, gpu" };
    assert_eq!(
        value(&output_of(example(queue, "handshake").env("WARPWEFT_DEVICE", list)), "device"),
        queue.device().to_string()
    );
    for bad in ["fpga", "gpu:99", "cpu,", "gpu:first"] {
        let message = error_of(example(queue, "handshake").env("WARPWEFT_DEVICE", bad));
        assert!(message.contains(bad) && message.contains("`cpu`, `gpu`"), "{message}");
    }
    let hidden = error_of(
        example(queue, "handshake").env("WARPWEFT_DEVICE", "gpu").env("CUDA_VISIBLE_DEVICES", ""),
    );
    assert!(hidden.contains("no device found with WARPWEFT_DEVICE=gpu: "), "{hidden}");
    let fallback = output_of(
        example(queue, "handshake").env_remove("WARPWEFT_DEVICE").env("CUDA_VISIBLE_DEVICES", ""),
    );
    assert!(value(&fallback, "device").starts_with("CPU"));
    Ok(())
}

fn logging(queue: &Queue) -> Result<()> {
    let log = String::from_utf8(
        example(queue, "handshake").env("WARPWEFT_LOG", "debug").output().unwrap().stderr,
    )
    .unwrap();
    assert!(
        ["found", "selected", "submit group=\"handshake\""].iter().all(|event| log.contains(event)),
        "{log}"
    );
    assert!(example(queue, "handshake").output().unwrap().stderr.is_empty());
    assert!(error_of(example(queue, "handshake").env("WARPWEFT_LOG", "loud")).contains("`debug`"));
    Ok(())
}

fn two_processes_share_a_device(queue: &Queue) -> Result<()> {
    let solve = || output_of(example(queue, "cg").args(["--grid", "60"]));
    let (first, second) = std::thread::scope(|scope| {
        let other = scope.spawn(solve);
        (solve(), other.join().unwrap())
    });
    assert_eq!(first, second);
    Ok(())
}
