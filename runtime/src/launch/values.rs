//! The arguments that are not buffers.

use std::any::Any;

use smallvec::SmallVec;
use warpweft_device::abi::Slot;
use warpweft_device::{Arg, Scalar};

/// The slots of a group's value arguments.
#[derive(Default)]
pub struct Values {
    pub slots: SmallVec<Slot, 12>,
    /// The slot of each list, and the elements that it points at.
    pub lists: Vec<(usize, Box<dyn Any + Send + Sync>)>,
}

impl Values {
    #[inline]
    pub fn push<T: Scalar>(&mut self, value: T) {
        let first = self.slots.len();
        self.slots.resize(first + T::SLOTS, Slot::default());
        bytemuck::cast_slice_mut(&mut self.slots[first..])[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
    }

    pub fn push_list<T: Send + Sync + 'static>(&mut self, elements: Vec<T>) {
        self.push([elements.as_ptr().expose_provenance(), elements.len()]);
        self.lists.push((self.slots.len() - 1, Box::new(elements)));
    }
}
