//! The functions of NCCL that are used, from a library that is loaded at run time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use libloading::Library;
use warpweft::{Error, Result};

/// An installation without the development files has only the first.
const NAMES: [&str; 2] = ["libnccl.so.2", "libnccl.so"];

pub type Communicator = *mut c_void;
type Stream = *mut c_void;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct UniqueId(pub [u8; 128]);

#[must_use]
#[repr(transparent)]
pub struct Status(c_int);

macro_rules! functions {
    ($($field:ident = $symbol:literal($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)*
            _library: Library,
        }

        fn load(name: &str) -> Option<Functions> {
            // SAFETY: loading NCCL runs only its own initialisers, and these are the types of its header.
            unsafe {
                let library = Library::new(name).ok()?;
                Some(Functions { $($field: *library.get($symbol).ok()?,)* _library: library })
            }
        }
    };
}

functions! {
    unique_id = "ncclGetUniqueId"(*mut UniqueId) -> Status;
    join = "ncclCommInitRank"(*mut Communicator, c_int, UniqueId, c_int) -> Status;
    destroy = "ncclCommDestroy"(Communicator) -> Status;
    start_group = "ncclGroupStart"() -> Status;
    end_group = "ncclGroupEnd"() -> Status;
    send = "ncclSend"(*const c_void, usize, c_int, c_int, Communicator, Stream) -> Status;
    receive = "ncclRecv"(*mut c_void, usize, c_int, c_int, Communicator, Stream) -> Status;
    all_reduce = "ncclAllReduce"(*const c_void, *mut c_void, usize, c_int, c_int, Communicator, Stream) -> Status;
    describe = "ncclGetErrorString"(Status) -> *const c_char;
}

pub fn functions() -> Option<&'static Functions> {
    static LOADED: LazyLock<Option<Functions>> = LazyLock::new(|| NAMES.into_iter().find_map(load));
    LOADED.as_ref()
}

impl Functions {
    pub fn check(&self, status: Status) -> Result<()> {
        if status.0 == 0 {
            return Ok(());
        }
        // SAFETY: it has a static text for any status.
        let text = unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        Err(Error::System { call: "NCCL", message: format!("{text}; NCCL_DEBUG=WARN says more") })
    }
}
