//! Each stencil gives the bits that plain Rust does.

use warpweft::{Buffer, Point, Queue, Result};
use warpweft_stencils::kernels::*;
use warpweft_tests::{noise, on_all_devices};

const PLANE: [usize; 2] = [37, 70];
const BLOCK: [usize; 3] = [13, 11, 35];

on_all_devices!(in_two_dimensions, in_three_dimensions, of_several_fields);

/// The value of the field `stream` at `point`.
fn value<const N: usize>(stream: usize, point: [usize; N]) -> f64 {
    1.0 + f64::from(noise(point.into_iter().fold(stream, |index, k| 100 * index + k)) % 1000)
}

fn points<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    let len = shape.iter().product();
    (0..len).map(move |index| {
        std::array::from_fn(|axis| {
            index / shape[axis + 1..].iter().product::<usize>() % shape[axis]
        })
    })
}

fn field<const N: usize>(stream: usize, shape: [usize; N]) -> Result<Buffer<f64, [usize; N]>>
where
    [usize; N]: Point,
{
    Ok(points(shape).map(|point| value(stream, point)).collect::<Buffer<_>>().reshape(shape)?)
}

/// `stencil` at each point that is `border` or more from an edge, and zero elsewhere.
fn inside<const N: usize>(
    shape: [usize; N],
    border: usize,
    stencil: impl Fn([usize; N]) -> f64,
) -> Vec<f64> {
    let is_inside = |point: [usize; N]| {
        (0..N).all(|axis| (border..shape[axis] - border).contains(&point[axis]))
    };
    points(shape).map(|point| if is_inside(point) { stencil(point) } else { 0.0 }).collect()
}

fn in_two_dimensions(queue: &Queue) -> Result<()> {
    let (u, read) = (field(0, PLANE)?, |point| value(0, point));
    let [mut a, mut b, mut c] = [PLANE; 3].map(Buffer::zeroed);
    queue.submit(apply_five_points(&u, &mut a))?;
    queue.submit(apply_periodic(&u, &mut b))?;
    queue.submit(apply_blur(&u, &mut c))?;
    assert_eq!(a.read()?, inside(PLANE, 1, |p| five_points(p, read)));
    assert_eq!(b.read()?, inside(PLANE, 0, |p| periodic(p, PLANE, read)));
    assert_eq!(c.read()?, inside(PLANE, 3, |p| blur(p, read)));
    Ok(())
}

fn in_three_dimensions(queue: &Queue) -> Result<()> {
    let (u, read) = (field(0, BLOCK)?, |point| value(0, point));
    let [mut a, mut b] = [BLOCK; 2].map(Buffer::zeroed);
    queue.submit(apply_star(&u, &mut a))?;
    queue.submit(apply_clamped_cube(&u, &mut b))?;
    assert_eq!(a.read()?, inside(BLOCK, 4, |p| star(p, read)));
    assert_eq!(b.read()?, inside(BLOCK, 0, |p| clamped_cube(p, BLOCK, read)));
    Ok(())
}

fn of_several_fields(queue: &Queue) -> Result<()> {
    let (a, b, c) = (field(0, PLANE)?, field(1, PLANE)?, field(2, PLANE)?);
    let mut changes = [PLANE; 3].map(Buffer::zeroed);
    let [p, q, r] = &mut changes;
    queue.submit(apply_fluxes(&a, &b, &c, p, q, r))?;
    let read = |point| [0, 1, 2].map(|stream| value(stream, point));
    for (part, change) in changes.iter_mut().enumerate() {
        assert_eq!(change.read()?, inside(PLANE, 1, |p| fluxes(p, read)[part]));
    }
    Ok(())
}
