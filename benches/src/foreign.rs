//! Foreign steps, beside the same calls captured in a graph by hand.

#![expect(unsafe_code, reason = "foreign steps cannot be checked")]

#[path = "../../examples/src/foreign/libraries.rs"]
mod libraries;

use anyhow::{Result, anyhow};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, DevicePtr};
use warpweft::{Buffer, Handle, Queue};

use crate::kernels;
use crate::report::{Report, Timing, checksum, noise, per_iteration};
pub use libraries::Libraries;

const SIDES: [usize; 3] = [64, 512, 2048];
const TRIPS: u32 = 64;

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    for n in SIDES.into_iter().filter(|n| report.wants("foreign", n)) {
        let (mut libraries, values) = (Handle::new(Libraries::new(queue.device())?), noise(n * n));
        let (a, mut product) = (Buffer::from(values.clone()), Buffer::zeroed(n * n));
        let in_a_group = per_iteration(
            TRIPS,
            &mut (&mut libraries, &mut product),
            |_| Ok(()),
            |(libraries, product)| {
                Ok(queue.submit(kernels::products(libraries, &a, product, n, TRIPS))?.wait()?)
            },
        )?;

        let stream = CudaContext::new(queue.device().properties().index)?.new_stream()?;
        let (own_a, own_product) = (stream.clone_htod(&values)?, stream.alloc_zeros::<f64>(n * n)?);
        let [from, to] =
            [&own_a, &own_product].map(|slice| slice.device_ptr(&stream).0 as *mut f64);
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        // SAFETY: both matrices have n² elements, and outlive the graph.
        let enqueued = (0..TRIPS).try_for_each(|_| unsafe {
            libraries.multiply(stream.cu_stream().cast(), n, from, from, to)?;
            libraries.scale(stream.cu_stream().cast(), n * n, 0.5, to)
        });
        enqueued.map_err(|error| anyhow!("{error}"))?;
        let graph = stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)?;
        let graph = graph.ok_or_else(|| anyhow!("nothing was captured"))?;
        let by_hand = per_iteration(
            TRIPS,
            &mut (),
            |()| Ok(()),
            |()| Ok(graph.launch().and_then(|()| stream.synchronize())?),
        )?;

        let timing = |variant: &str, median_us, values: &[f64]| {
            Timing::new(variant, median_us, Some(checksum(values)))
        };
        let timings = [
            timing("warpweft", in_a_group, product.read()?),
            timing("cuda-graph", by_hand, &stream.clone_dtoh(&own_product)?),
        ];
        report.print("foreign", n, &timings, 1e-12)?;
    }
    Ok(())
}
