//! cuBLAS and a kernel written in CUDA C++, as a program that had them before might wrap them.

use std::error::Error;
use std::ffi::c_void;

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaContext, CudaSlice, DevicePtr, result, sys as driver};
use warpweft::Device;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const WORKSPACE_BYTES: usize = 32 << 20;
const THREADS: usize = 256;

pub struct Libraries {
    blas: CudaBlas,
    /// Without one, cuBLAS would allocate on the stream.
    workspace: (u64, CudaSlice<u8>),
    module: driver::CUmodule,
    scale: driver::CUfunction,
}

// SAFETY: the driver's handles work from any thread, and the steps that use a `Handle` take turns.
unsafe impl Send for Libraries {}
// SAFETY: as above.
unsafe impl Sync for Libraries {}

impl Libraries {
    pub fn new(gpu: &Device) -> anyhow::Result<Self> {
        // SAFETY: loading cuBLAS runs only its own initialisers.
        let is_installed = unsafe { sys::is_culib_present() };
        anyhow::ensure!(is_installed, "cuBLAS is not installed, or not on the library path");
        let stream = CudaContext::new(gpu.properties().index)?.default_stream();
        let workspace = stream.alloc_zeros(WORKSPACE_BYTES)?;
        let address = workspace.device_ptr(&stream).0;
        stream.synchronize()?;
        // SAFETY: the text ends in a zero, and the module is the one just loaded.
        let (module, scale) = unsafe {
            let module = result::module::load_data(
                concat!(include_str!("scale.ptx"), "\0").as_ptr().cast(),
            )?;
            (module, result::module::get_function(module, c"scale".into())?)
        };
        Ok(Self { blas: CudaBlas::new(stream)?, workspace: (address, workspace), module, scale })
    }

    /// # Safety
    /// Each is an `n` by `n` matrix on the GPU.
    pub unsafe fn multiply(
        &self,
        stream: *mut c_void,
        n: usize,
        left: *const f64,
        right: *const f64,
        product: *mut f64,
    ) -> Outcome {
        let (blas, n) = (*self.blas.handle(), n.try_into()?);
        // SAFETY: the caller vouches for the matrices. cuBLAS sees them transposed, hence the order.
        unsafe {
            sys::cublasSetStream_v2(blas, stream.cast()).result()?;
            sys::cublasSetWorkspace_v2(blas, self.workspace.0 as _, WORKSPACE_BYTES).result()?;
            sys::cublasDgemm_v2(
                blas,
                CUBLAS_OP_N,
                CUBLAS_OP_N,
                n,
                n,
                n,
                &1.0,
                right,
                n,
                left,
                n,
                &0.0,
                product,
                n,
            )
            .result()?;
            Ok(sys::cublasSetStream_v2(blas, std::ptr::null_mut()).result()?)
        }
    }

    /// # Safety
    /// There are that many values on the GPU.
    pub unsafe fn scale(
        &self,
        stream: *mut c_void,
        mut count: usize,
        mut factor: f64,
        mut values: *mut f64,
    ) -> Outcome {
        let (blocks, threads) =
            ((count.div_ceil(THREADS).max(1).try_into()?, 1, 1), (THREADS as u32, 1, 1));
        let mut parameters =
            [(&raw mut count).cast(), (&raw mut factor).cast(), (&raw mut values).cast()];
        // SAFETY: those are the kernel's parameters.
        Ok(unsafe {
            result::launch_kernel(self.scale, blocks, threads, 0, stream.cast(), &mut parameters)
        }?)
    }
}

impl Drop for Libraries {
    fn drop(&mut self) {
        // SAFETY: a `Handle` waits for the submissions that use it before it drops this.
        _ = self
            .workspace
            .1
            .context()
            .bind_to_thread()
            .and_then(|()| unsafe { result::module::unload(self.module) });
    }
}
