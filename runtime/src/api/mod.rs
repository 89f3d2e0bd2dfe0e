//! What users hold: devices, queues, buffers, commands and events.

mod arguments;
mod buffer;
mod colouring;
mod command;
mod device;
mod event;
mod handle;
mod interop;
mod queue;

pub use arguments::HostArg;
pub use buffer::Buffer;
pub use colouring::Colouring;
pub use command::Command;
#[cfg(test)]
pub use command::Operation;
pub use device::Device;
pub use event::Event;
pub use handle::Handle;
pub use queue::Queue;
