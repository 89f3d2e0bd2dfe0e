//! Where each buffer and scalar lives in a launch's parameters and frame.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use crate::ir::{BufferId, Origin, Place, Program, ScalarId};
use crate::syntax::Source;

pub struct Layout {
    /// The buffers that the runtime allocates, which come first among the parameters.
    pub temporaries: Vec<BufferId>,
    pub arguments: Vec<BufferId>,
    /// Each buffer's place among the parameters, unless it needs no memory.
    pub buffer_index: Vec<Option<usize>>,
    /// A host scalar's slot among the parameters, or a device scalar's in the frame.
    pub scalar_slot: Vec<usize>,
    /// For a buffer whose memory changes hands on the device, the slot that holds its address, XORed with the
    /// one it came with. A cleared frame thus has every buffer at home.
    pub address_slot: Vec<Option<usize>>,
    pub host_slots: usize,
    pub frame_slots: usize,
    values: Vec<(ScalarId, Type)>,
}

impl Layout {
    pub fn new(program: &Program, stored: &[bool], source: &Source) -> Self {
        let with = |wanted: fn(Origin) -> bool| -> Vec<BufferId> {
            (0..program.buffers.len())
                .filter(|id| stored[*id] && wanted(program.buffers[*id].origin))
                .collect()
        };
        let temporaries = with(|origin| {
            matches!(origin, Origin::Temporary | Origin::Shadow(_) | Origin::Spare(_))
        });
        let arguments = with(|origin| origin == Origin::Argument);
        let buffer_index = program
            .buffers
            .iter()
            .enumerate()
            .map(|(id, buffer)| {
                let owner = if let Origin::Home(argument) = buffer.origin { argument } else { id };
                temporaries.iter().chain(&arguments).position(|listed| *listed == owner)
            })
            .collect();

        let (mut host_slots, mut frame_slots) = (0, 0);
        let take = |count: &mut usize| std::mem::replace(count, *count + 1);
        let scalar_slot = program
            .scalars
            .iter()
            .map(|scalar| match scalar.place {
                Place::Host => take(&mut host_slots),
                Place::Device => take(&mut frame_slots),
                Place::Length(_) | Place::Argument => 0,
            })
            .collect();
        let address_slot = program
            .movable()
            .into_iter()
            .enumerate()
            .map(|(id, movable)| {
                (movable && program.pair_of(id).is_none()).then(|| take(&mut frame_slots))
            })
            .collect();
        Self {
            temporaries,
            arguments,
            buffer_index,
            scalar_slot,
            address_slot,
            host_slots,
            frame_slots,
            values: source.values.clone(),
        }
    }

    /// The type of a value argument, its number, and how many buffers and slots come before it.
    pub fn value(&self, scalar: ScalarId) -> (&Type, usize, [TokenStream; 2]) {
        let position =
            self.values.iter().position(|(value, _)| *value == scalar).expect("a value argument");
        (&self.values[position].1, position, self.counts(position))
    }

    /// How many buffers and slots a launch has.
    pub fn totals(&self) -> [TokenStream; 2] {
        self.counts(self.values.len())
    }

    fn counts(&self, values: usize) -> [TokenStream; 2] {
        let types: Vec<_> = self.values[..values].iter().map(|(_, ty)| as_arg(ty)).collect();
        let (buffers, slots) = (self.temporaries.len() + self.arguments.len(), self.host_slots);
        [quote!(#buffers #(+ #types::BUFFERS)*), quote!(#slots #(+ #types::SLOTS)*)]
    }
}

pub fn as_arg(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as ::warpweft::__private::Arg>)
}
