//! A 2-D FDTD simulation of a double slit, and a picture of its field.

use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::ProgressBar;
use warpweft_applications::wave::Simulation;
use warpweft_examples::execution::Execution;

/// The steps between updates of the progress bar.
const BATCH: u32 = 100;

/// The palette has this many shades for each sign of the field, then the colour of metal.
const SHADES: u8 = 31;
const METAL: u8 = 2 * SHADES + 1;
/// The field that gets the deepest shade. The source's wave has an amplitude of a half.
const FULL_SCALE: f32 = 0.3;

/// Sends a plane wave through a double slit, and draws the electric field.
#[derive(Parser)]
struct Arguments {
    /// Where to write the picture, a PNG with a pixel for each cell.
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The side of the grid.
    #[arg(long, value_name = "N", default_value_t = 512)]
    grid: usize,
    /// How many time steps to make [default: three for each cell of the side].
    #[arg(long, value_name = "N")]
    steps: Option<u32>,
    #[command(flatten)]
    execution: Execution,
}

fn main() -> ExitCode {
    warpweft_examples::report(run(Arguments::parse()))
}

fn run(Arguments { output, grid, steps, execution }: Arguments) -> Result<()> {
    let mut simulation = Simulation::double_slit(grid).context("bad --grid")?;
    let steps = steps.unwrap_or(3 * grid as u32);
    let cannot_write = || format!("cannot write {}", output.display());
    let file = File::create(&output).with_context(cannot_write)?;

    let runner = execution.start()?;
    runner.explain(simulation.advance(0..steps.min(BATCH)))?;
    let progress = ProgressBar::new(steps.into());
    for first in (0..steps).step_by(BATCH as usize) {
        let end = first + BATCH.min(steps - first);
        runner.run(simulation.advance(first..end))?;
        progress.set_position(end.into());
    }
    progress.finish_and_clear();

    let squares: f64 = simulation.ez.read()?.iter().map(|ez| f64::from(*ez).powi(2)).sum();
    println!("steps: {steps}\nrms: {:.6e}", squares.sqrt() / grid as f64);
    draw(&simulation, file).with_context(cannot_write)?;
    println!("output: {}", output.display());
    Ok(())
}

fn draw(Simulation { ez, gain, .. }: &Simulation, file: File) -> Result<()> {
    let shade = |ez: f32| (f32::from(SHADES) * (1.0 + (ez / FULL_SCALE).tanh())).round() as u8;
    let cells = ez.read()?.iter().zip(gain.read()?);
    let pixels: Vec<_> =
        cells.map(|(ez, gain)| if *gain == 0.0 { METAL } else { shade(*ez) }).collect();

    let [height, width] = ez.shape();
    let mut encoder = png::Encoder::new(file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette((0..METAL).flat_map(blue_to_red).chain([0; 3]).collect::<Vec<_>>());
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}

/// A diverging colour map, white in the middle.
fn blue_to_red(shade: u8) -> [u8; 3] {
    let deepest: [f32; 3] = if shade < SHADES { [33.0, 102.0, 172.0] } else { [178.0, 24.0, 43.0] };
    let depth = f32::from(shade.abs_diff(SHADES)) / f32::from(SHADES);
    deepest.map(|channel| (255.0 + depth * (channel - 255.0)) as u8)
}
