//! What lets groups call a group, and what a group needs for those that it calls.

use proc_macro2::TokenStream;
use quote::quote;

use super::Expansion;
use super::layout::as_arg;
use super::ops::scalar;
use crate::ir::{Access, Cut, Shape};
use crate::syntax::{Parameter, ParameterKind, Signature, local, point};

/// The function that a caller's prelude gives the arguments to. Its types are what check the call.
pub fn binder(signature: &Signature, linkable: Option<&[bool]>) -> TokenStream {
    let Signature { visibility, output, parameters, .. } = signature;
    let (call, callee, private) =
        (local("call", 0), local("callee", 0), quote!(::warpweft::__private));
    let declared = parameters.iter().map(|Parameter { name, kind }| match kind {
        ParameterKind::Buffer { element, rank, mutable } => {
            let (mutability, shape) = (mutable.then(|| quote!(mut)), point(*rank));
            quote!(#name: &#mutability #private::GroupBuffer<#element, #shape>)
        }
        ParameterKind::Value(ty) => {
            let arg = as_arg(ty);
            quote!(#name: #arg::Shape)
        }
        ParameterKind::List(ty) => {
            let arg = as_arg(ty);
            quote!(#name: &[#arg::Shape])
        }
        ParameterKind::Handle(inside) => {
            quote!(#name: #private::Held<'_, #private::host_type!(#inside)>)
        }
        // A group has no way to name all of such a struct.
        ParameterKind::Fields(_) => quote!(#name: ::core::convert::Infallible),
    });
    let body = linkable.filter(|_| signature.fields.is_empty()).map(|linkable| {
        let buffers = parameters.iter().filter(|parameter| matches!(parameter.kind, ParameterKind::Buffer { .. }));
        let buffers = buffers.map(|parameter| &parameter.name);
        let is_value = |(_, parameter): &(usize, &Parameter)| {
            !matches!(parameter.kind, ParameterKind::Buffer { rank: 1, .. } | ParameterKind::Fields(_))
        };
        let values = parameters.iter().enumerate().filter(is_value).zip(linkable).enumerate();
        let values = values.map(|(number, ((position, Parameter { name, kind }), linkable))| match kind {
            ParameterKind::Value(ty) => {
                let (shown, bit) = (name.to_string(), super::tables::option(linkable.then_some(number)));
                quote!(#callee.value::<#ty>(#name, #position, #shown, #bit);)
            }
            ParameterKind::List(ty) => quote!(#callee.list::<#ty>(#name);),
            ParameterKind::Handle(_) => quote!(#callee.handle(#name);),
            _ => quote!(#callee.shape(#name);),
        });
        quote! {
            #[cfg(not(target_arch = "nvptx64"))]
            return unsafe {
                let mut #callee = #private::Callee::new(#call, const { &<Self as #private::Tables>::GROUP });
                #(#callee.buffer(#buffers);)*
                #(#values)*
                #callee.finish()
            };
        }
    });
    quote! {
        #[doc(hidden)]
        #[allow(unused, unreachable_code, private_interfaces, clippy::all, clippy::pedantic)]
        #visibility fn __call(#call: #private::Call<'_>, #(#declared),*) -> #private::Returned<#output> {
            #body
            ::core::unreachable!()
        }
    }
}

impl Expansion<'_> {
    /// Whether a caller may compute this value argument on the device.
    pub fn is_linkable(&self, number: usize) -> bool {
        let (scalar, _) = self.source.values[number];
        let foreign = self.program().steps.iter().filter(|step| step.shape == Shape::Foreign);
        number < 64
            && self
                .program()
                .prelude
                .iter()
                .chain(foreign)
                .all(|step| !step.reads.contains(&scalar))
    }

    /// A buffer as the closure that binds a call takes it.
    pub fn passed(&self, Access { buffer, mode }: Access) -> TokenStream {
        let program = self.program();
        let starts = program.lineage(buffer).filter_map(|id| match program.part(id)?.cut {
            Cut::Slice(start) => start.map(scalar),
            _ => None,
        });
        let (index, shape) =
            (self.layout.buffer_index[program.root(buffer)], scalar(program.buffers[buffer].shape));
        let mutability = mode.writes().then(|| quote!(mut));
        quote!(&#mutability __warpweft::GroupBuffer::new(#index, 0 #(+ #starts)*, #shape))
    }

    /// The items of `Template` that concern the groups which this one calls.
    pub fn callees(&self) -> TokenStream {
        let (callees, own) = (&self.source.groups[1..], self.bundle_arm() + 1);
        let numbers = 0..callees.len();
        let starts = (0..=callees.len()).map(|count| {
            let earlier = &callees[..count];
            quote!(#own #(+ <#earlier as __warpweft::Template>::ARMS[<#earlier as __warpweft::Template>::ARMS.len() - 1])*)
        });
        let mut sites = self.program().calls.iter().flat_map(|call| &call.sites);
        let (calls, is_recursive) =
            (sites.clone().next().is_some(), sites.any(|site| site.callee.is_none()));
        let (arm, stage) = (local("arm", 0), local("stage", 0));
        quote! {
            const ARMS: &[usize] = &[#(#starts),*];
            const CALLS: bool = #calls;
            const IS_RECURSIVE: bool = #is_recursive;

            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            fn bundled<__WarpweftVenue: __warpweft::Venue>(#arm: usize, #stage: &__warpweft::gpu::Bundled) {
                if #arm < #own {
                    unsafe { #stage.run::<Self, __WarpweftVenue>(#arm) }
                } #(else if #arm < const { Self::ARMS[#numbers + 1] } {
                    <#callees as __warpweft::Template>::bundled::<__warpweft::Called<__WarpweftVenue, Self, #numbers>>(#arm - const { Self::ARMS[#numbers] }, #stage)
                })*
            }
        }
    }

    /// For each `run`, what the runtime needs to place the call.
    pub fn site_tables(&self) -> Vec<TokenStream> {
        let table = |call: &crate::ir::CallStep, site: &crate::ir::CallSite| {
            let stage =
                self.schedule.stages.iter().position(|stage| stage.serial.contains(&call.step));
            let first_arm = site
                .callee
                .map_or(quote!(0), |callee| quote!(<Self as __warpweft::Template>::ARMS[#callee]));
            let (positions, slots): (Vec<_>, Vec<_>) = site
                .links
                .iter()
                .map(|(position, scalar)| (*position, self.layout.scalar_slot[*scalar]))
                .unzip();
            quote!(__warpweft::CallSite { stage: #stage, first_arm: #first_arm, links: &[#((#positions, #slots)),*] })
        };
        self.program()
            .calls
            .iter()
            .flat_map(|call| call.sites.iter().map(move |site| table(call, site)))
            .collect()
    }
}
