//! `wave`.

use std::f32::consts::TAU;
use std::fs::File;
use std::io::BufReader;

use warpweft::{Queue, Result};
use warpweft_applications::kernels::wave::COURANT;
use warpweft_applications::wave::Simulation;
use warpweft_tests::{each_plan, on_both_devices};

use crate::{error_of, example, number, output_of, value};

on_both_devices!(
    batches_of_steps_match_a_serial_loop,
    the_picture_shows_the_wave,
    bad_input_is_explained
);

fn serial_field(scene: &Simulation, steps: u32) -> Result<Vec<f32>> {
    let ([_, side], decay, gain) = (scene.ez.shape(), scene.decay.read()?, scene.gain.read()?);
    let cells =
        |from| (from..side - 1).flat_map(move |y| (from..side - 1).map(move |x| y * side + x));
    let [mut ez, mut hx, mut hy] = [0.0; 3].map(|zero| vec![zero; side * side]);
    for step in 0..steps {
        for k in cells(0) {
            hx[k] -= COURANT * (ez[k + side] - ez[k]);
            hy[k] += COURANT * (ez[k + 1] - ez[k]);
        }
        let current = (TAU * step as f32 / scene.period as f32).sin();
        for k in cells(1) {
            let drive = if k / side == scene.source_row { current } else { 0.0 };
            ez[k] = decay[k] * ez[k] + gain[k] * (hy[k] - hy[k - 1] - hx[k] + hx[k - side] + drive);
        }
    }
    Ok(ez)
}

fn batches_of_steps_match_a_serial_loop(queue: &Queue) -> Result<()> {
    let scene = || Simulation::double_slit(45).unwrap();
    let expected = serial_field(&scene(), 90)?;
    each_plan(queue, |plan| {
        let mut simulation = scene();
        for steps in [0..37, 37..37, 37..90] {
            queue.submit(simulation.advance(steps).plan(plan))?;
        }
        for (cell, (got, expected)) in simulation.ez.read()?.iter().zip(&expected).enumerate() {
            assert!((got - expected).abs() < 1e-4, "cell {cell}: {got}, not {expected}, in {plan}");
        }
        Ok(())
    })
}

fn the_picture_shows_the_wave(queue: &Queue) -> Result<()> {
    let name =
        format!("warpweft-{}-{:?}.png", std::process::id(), queue.device().properties().kind);
    let file = std::env::temp_dir().join(name);
    let output = output_of(example(queue, "wave").args(["--grid", "64", "--output"]).arg(&file));
    assert_eq!(value(&output, "steps"), "192");
    assert!((0.05..0.5).contains(&number(&output, "rms")), "{output}");

    let mut picture =
        png::Decoder::new(BufReader::new(File::open(&file).unwrap())).read_info().unwrap();
    std::fs::remove_file(&file).unwrap();
    assert_eq!(picture.info().size(), (64, 64));
    let mut pixels = [0; 64 * 64];
    picture.next_frame(&mut pixels).unwrap();
    let behind_the_wall = &pixels[40 * 64..41 * 64];
    assert!(behind_the_wall.iter().eq(behind_the_wall.iter().rev()), "{behind_the_wall:?}");
    assert!(
        behind_the_wall.iter().any(|pixel| pixel.abs_diff(pixels[0]) > 3),
        "{behind_the_wall:?}"
    );
    Ok(())
}

fn bad_input_is_explained(queue: &Queue) -> Result<()> {
    let error = |grid| {
        error_of(example(queue, "wave").args(["--grid", grid, "--output", "absent/wave.png"]))
    };
    assert!(error("5").contains("--grid: the side must be from 32"));
    assert!(error("32").contains("cannot write absent/wave.png"));
    Ok(())
}
