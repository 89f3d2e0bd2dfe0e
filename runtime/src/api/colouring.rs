//! The host's side of [`Colours`].

#![expect(unsafe_code, reason = "vouches for what was validated")]

use super::arguments::HostArg;
use super::buffer::Buffer;
use crate::colours::{Colours, Counts};
use crate::error::{Mismatch, Refusal, Result};
use crate::launch::call::Callee;
use crate::submit::Bindings;

const UNCOLOURED: u32 = u32::MAX;

/// Lists of a buffer's indices, checked once to have none in common. A group takes it as [`Colours`].
#[derive(Debug)]
pub struct Colouring {
    /// The fields of [`Colours`].
    lists: [Buffer<u32>; 3],
    largest: usize,
}

impl Colouring {
    /// A colour for each of `lists`, whose indices are below `len`. An index may be in none of
    /// them, but not in two, or twice in one.
    pub fn new(
        len: usize,
        lists: impl IntoIterator<Item: IntoIterator<Item = usize>>,
    ) -> Result<Self> {
        let too_many = || Refusal::LargeColouring { limit: UNCOLOURED as usize };
        let narrow = |count: usize| {
            u32::try_from(count).ok().filter(|count| *count != UNCOLOURED).ok_or_else(too_many)
        };
        let (mut starts, mut members, mut colour_of) =
            (vec![0], Vec::new(), vec![UNCOLOURED; narrow(len)? as usize]);
        for (colour, list) in lists.into_iter().enumerate() {
            for index in list {
                let problem = match colour_of.get_mut(index) {
                    Some(free @ &mut UNCOLOURED) => {
                        *free = narrow(colour)?;
                        members.push(index as u32);
                        continue;
                    }
                    Some(other) => {
                        Mismatch::ColouredTwice { index, colour, other: *other as usize }
                    }
                    None => Mismatch::ColouredOutside { index, colour, len },
                };
                return Err(problem.into());
            }
            starts.push(members.len() as u32);
        }
        let largest = starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or_default();
        Ok(Self {
            lists: [starts, members, colour_of].map(Buffer::from),
            largest: largest as usize,
        })
    }
}

// SAFETY: adds three buffers and one slot.
unsafe impl HostArg for Colours<'_> {
    type Host<'a> = &'a Colouring;
    type Owned = Colouring;

    fn lend(owned: &Colouring) -> &Colouring {
        owned
    }

    fn bind<'a>(host: Self::Host<'a>, to: &mut Bindings<'a>) {
        host.lists.iter().for_each(|list| to.buffer(list));
        usize::bind(host.largest, to);
    }

    fn pass(Counts { passed: (lists, largest), .. }: Counts, to: &mut Callee) {
        lists.into_iter().for_each(|list| to.extent(list));
        usize::pass(largest, to);
    }
}
