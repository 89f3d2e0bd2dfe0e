//! Lists the devices, shows what each selector picks, and runs a kernel on a sub-device.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use warpweft::{Buffer, Device, Properties, Queue};

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    pub fn square(i: Index, x: &mut usize) {
        *x = i * i;
    }
}

fn main() -> ExitCode {
    warpweft_examples::report(run())
}

fn run() -> Result<()> {
    println!(
        "{:<6} {:>10} {:>15} {:>7} {:>8} {:>7}  name",
        "device", "memory MiB", "multiprocessors", "blocks", "kernels", "shared"
    );
    for device in Device::all()? {
        let Properties {
            name,
            kind,
            index,
            memory,
            multiprocessors,
            resident_blocks,
            resident_kernels,
            shared_allocations,
            ..
        } = device.properties();
        let id = format!("{kind:?}:{index}").to_lowercase();
        println!(
            "{id:<6} {:>10} {multiprocessors:>15} {resident_blocks:>7} {resident_kernels:>8} {shared_allocations:>7}  {name}",
            memory >> 20
        );
    }

    let most_memory = Device::select(|device| Some(device.properties().memory));
    let selectors = [
        ("default", Device::best()),
        ("cpu", Device::cpu()),
        ("gpu", Device::gpu()),
        ("accelerator", Device::accelerator()),
        ("most memory", most_memory),
    ];
    for (selector, choice) in selectors {
        println!(
            "{selector}: {}",
            choice.map_or_else(|error| error.to_string(), |device| device.to_string())
        );
    }

    let device = Device::best()?;
    let part = &device.partition(device.properties().multiprocessors.min(2))?[0];
    let mut squares = Buffer::zeroed(4);
    Queue::on(part)?.submit(kernels::square::over(4, &mut squares))?;
    ensure!(squares.read()? == [0, 1, 4, 9], "the sub-device computed {:?}", squares.read()?);
    println!(
        "sub-device: {part}, with {} multiprocessors\npassed",
        part.properties().multiprocessors
    );
    Ok(())
}
