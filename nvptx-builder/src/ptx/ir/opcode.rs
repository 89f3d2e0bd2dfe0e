//! The instructions that the optimiser knows, and their modifiers.

use std::fmt::{self, Display};

macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub fn parse(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn text(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    )*};
}
pub(crate) use keywords;

keywords! {
    Mnemonic {
        Abs "abs", Add "add", And "and", Bfe "bfe", Bfi "bfi", Brev "brev", Clz "clz",
        Copysign "copysign", Cos "cos", Cvt "cvt", ToGeneric "cvta", FromGeneric "cvta.to",
        Div "div", Ex2 "ex2", Fma "fma", Lg2 "lg2", MadLo "mad.lo", MadWide "mad.wide", Max "max",
        Min "min", Mov "mov", Mul "mul", MulHi "mul.hi", MulLo "mul.lo", MulWide "mul.wide",
        Neg "neg", Not "not", Or "or", Popc "popc", Prmt "prmt", Rcp "rcp", Rem "rem",
        Rsqrt "rsqrt", Selp "selp", Setp "setp", FunnelLeft "shf.l.wrap", FunnelRight "shf.r.wrap",
        ClampedFunnelLeft "shf.l.clamp", ClampedFunnelRight "shf.r.clamp", Shl "shl", Shr "shr",
        Sin "sin", Sqrt "sqrt", Sub "sub", TestInfinite "testp.infinite", Xor "xor",

        AddSettingCarry "add.cc", AddCarry "addc", AddCarrySettingCarry "addc.cc",
        SubSettingCarry "sub.cc", SubCarry "subc", SubCarrySettingCarry "subc.cc",

        Load "ld", Store "st", Atom "atom", Red "red", Fence "fence",

        Barrier "barrier.sync", CountingBarrier "barrier.red.popc", WarpBarrier "bar.warp.sync",
        ShuffleAcross "shfl.sync.bfly", ShuffleUp "shfl.sync.up", ShuffleFrom "shfl.sync.idx",
        VoteAll "vote.sync.all", Ballot "vote.sync.ballot", MatchAll "match.all.sync",
        ActiveMask "activemask",

        LaunchDependents "griddepcontrol.launch_dependents", AwaitPrerequisites "griddepcontrol.wait",
        StackSave "stacksave", Exit "exit",
    }

    Type {
        Pred "pred", B8 "b8", B16 "b16", B32 "b32", B64 "b64", U8 "u8", U16 "u16", U32 "u32",
        U64 "u64", S8 "s8", S16 "s16", S32 "s32", S64 "s64", F16 "f16", F32 "f32", F64 "f64",
    }

    Space { Global "global", Shared "shared", Local "local", Param "param", }

    Order {
        Volatile "volatile", Relaxed "relaxed", Acquire "acquire", Release "release",
        AcquireRelease "acq_rel", Sequential "sc",
    }

    Scope { Block "cta", Gpu "gpu", System "sys", }

    /// Those that end in `u` also hold if an operand is NaN.
    Comparison {
        Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge", Equ "equ", Neu "neu", Ltu "ltu",
        Leu "leu", Gtu "gtu", Geu "geu", Numbers "num", Nan "nan",
    }

    Rounding {
        Nearest "rn", Approximate "approx", NearestWhole "rni", WholeTowardsZero "rzi",
        WholeBelow "rmi", WholeAbove "rpi",
    }

    AtomicOp {
        Add "add", Min "min", Max "max", And "and", Or "or", Xor "xor", Exchange "exch",
        CompareExchange "cas",
    }
}

impl Mnemonic {
    pub fn has_result(self) -> bool {
        use Mnemonic::*;
        !matches!(
            self,
            Store
                | Red
                | Fence
                | Barrier
                | WarpBarrier
                | LaunchDependents
                | AwaitPrerequisites
                | Exit
        )
    }

    /// Whether its first operand is an address in brackets.
    pub fn has_address(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::Atom | Self::Red)
    }
}

impl Type {
    pub fn bits(self) -> u32 {
        use Type::*;
        match self {
            Pred => 1,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 => 16,
            B32 | U32 | S32 | F32 => 32,
            B64 | U64 | S64 | F64 => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// A mnemonic with its modifiers, such as `ld.global.nc.v2.b32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    pub mnemonic: Mnemonic,
    pub order: Option<Order>,
    pub scope: Option<Scope>,
    /// An access that has none is to a generic address.
    pub space: Option<Space>,
    /// Whether it loads memory that nothing writes during the launch. Without an order it is
    /// written `nc`.
    pub is_invariant: bool,
    pub atomic: Option<AtomicOp>,
    pub comparison: Option<Comparison>,
    pub rounding: Option<Rounding>,
    pub flushes_subnormals: bool,
    /// How many elements it moves.
    pub lanes: u32,
    pub ty: Option<Type>,
    /// What `cvt` converts from.
    pub source: Option<Type>,
}

impl Opcode {
    pub fn new(mnemonic: Mnemonic) -> Self {
        Self {
            mnemonic,
            order: None,
            scope: None,
            space: None,
            is_invariant: false,
            atomic: None,
            comparison: None,
            rounding: None,
            flushes_subnormals: false,
            lanes: 1,
            ty: None,
            source: None,
        }
    }

    /// `None` unless every part is known.
    pub fn parse(text: &str) -> Option<Self> {
        let ends = text.match_indices('.').map(|(dot, _)| dot).chain([text.len()]);
        let (mnemonic, end) =
            ends.rev().find_map(|end| Some((Mnemonic::parse(&text[..end])?, end)))?;
        let mut opcode = Self::new(mnemonic);
        text[end..].split('.').skip(1).all(|modifier| opcode.add(modifier)).then_some(opcode)
    }

    fn add(&mut self, modifier: &str) -> bool {
        fn fill<T>(field: &mut Option<T>, value: Option<T>) -> bool {
            field.is_none() && value.is_some_and(|value| field.replace(value).is_none())
        }
        match modifier {
            "nc" => self.is_invariant = true,
            "ftz" => self.flushes_subnormals = true,
            "v2" => self.lanes = 2,
            "v4" => self.lanes = 4,
            _ => {
                let is_atomic = matches!(self.mnemonic, Mnemonic::Atom | Mnemonic::Red);
                return fill(&mut self.ty, Type::parse(modifier))
                    || fill(&mut self.source, Type::parse(modifier))
                    || fill(&mut self.space, Space::parse(modifier))
                    || fill(&mut self.comparison, Comparison::parse(modifier))
                    || fill(&mut self.rounding, Rounding::parse(modifier))
                    || fill(&mut self.order, Order::parse(modifier))
                    || fill(&mut self.scope, Scope::parse(modifier))
                    || is_atomic && fill(&mut self.atomic, AtomicOp::parse(modifier));
            }
        }
        true
    }

    /// How many bytes an access touches, which its address must be a multiple of.
    pub fn access_bytes(self) -> u32 {
        self.lanes * self.ty.map_or(0, Type::bytes)
    }
}

/// For the opcodes that passes spell out.
impl From<&str> for Opcode {
    fn from(text: &str) -> Self {
        Self::parse(text).unwrap_or_else(|| panic!("`{text}` is not in the table of opcodes"))
    }
}

impl Display for Opcode {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modifiers = [
            self.order.map(Order::text),
            self.scope.map(Scope::text),
            self.space.map(Space::text),
            (self.is_invariant && self.order.is_none()).then_some("nc"),
            self.atomic.map(AtomicOp::text),
            self.comparison.map(Comparison::text),
            self.rounding.map(Rounding::text),
            self.flushes_subnormals.then_some("ftz"),
            (self.lanes > 1).then_some(if self.lanes == 2 { "v2" } else { "v4" }),
            self.ty.map(Type::text),
            self.source.map(Type::text),
        ];
        to.write_str(self.mnemonic.text())?;
        modifiers.into_iter().flatten().try_for_each(|modifier| write!(to, ".{modifier}"))
    }
}
