//! Small kernels for the tests of the passes, and a way to run them.
//!
//! One warp runs a sample. Thread `%i` reads the invariant buffers `%keys` and `%table`, whose lengths
//! are `%keys_len` and `%table_len`, and may change the words of `%out`. Besides PTX, a sample has:
//!
//! - `get %rd1, keys, %i`, a load behind a bounds check that goes to `$PANIC`;
//! - `put %rd1`, which stores the thread's own word of `%out`.

use std::fmt;

use anyhow::{Context, Result, bail};

use super::interpreter::{Grid, Host, Launch, Machine, Program};
use super::ir::{Function, Module, Scopes, Target};
use super::library::Library;
use super::passes::{address_spaces, note_lowering};
use super::verify::verify;

pub const THREADS: u32 = 32;
/// What a thread that panics leaves in its word.
pub const PANICKED: u32 = u32::MAX;

const START: &str = "
    .reg .pred %p<16>, %outside; .reg .b32 %r<16>, %word; .reg .b64 %rd<16>;
    .reg .b64 %i, %keys, %keys_len, %table, %table_len, %out, %own, %frame, %address, %bytes;
    ld.param.b64 %address, [words]; ld.param.b64 %keys_len, [words+8]; shl.b64 %bytes, %keys_len, 2;
    warpweft.constant %keys, %address, %bytes, 4;
    ld.param.b64 %address, [words+16]; ld.param.b64 %table_len, [words+24]; shl.b64 %bytes, %table_len, 2;
    warpweft.constant %table, %address, %bytes, 4;
    ld.param.b64 %address, [words+32]; warpweft.global %out, %address;
    ld.param.b64 %frame, [words+40];
    mov.u32 %word, %tid.x; cvt.u64.u32 %i, %word; mad.wide.u32 %own, %word, 4, %out;";
const END: &str = "ret; $PANIC: st.b32 [%own], -1; exit;";

#[derive(Clone)]
pub struct Sample(pub Function);

impl Sample {
    /// As LLVM would write it, with generic addresses.
    pub fn generic(body: &str) -> Self {
        let statements = body.split(';').map(|statement| {
            let (before, rest) = statement.split_at(statement.rfind(':').map_or(0, |at| at + 1));
            let words: Vec<_> = rest.split([' ', ',', '\n']).filter(|it| !it.is_empty()).collect();
            match words[..] {
                ["get", result, buffer, index] => format!(
                    "{before} setp.ge.u64 %outside, {index}, %{buffer}_len; @%outside bra $PANIC;
                    shl.b64 %bytes, {index}, 2; add.s64 %address, %{buffer}, %bytes;
                    ld.u32 {result}, [%address];"
                ),
                ["put", value] => {
                    format!("{before} cvt.u32.u64 %word, {value}; st.b32 [%own], %word;")
                }
                _ => format!("{statement} ;"),
            }
        });
        let body: String = statements.collect();
        let heading = ".visible .entry sample(.param .align 8 .b8 words[48])";
        Self(functions(&format!("{heading}\n{{\n{START} {body} {END}\n}}")).remove(0))
    }

    pub fn new(body: &str) -> Self {
        Self::generic(body).after(address_spaces::infer)
    }

    /// What `pass` makes of it, which must pass the verifier.
    pub fn after<T>(&self, pass: impl FnOnce(&mut Function) -> T) -> Self {
        let mut kernel = self.0.clone();
        pass(&mut kernel);
        verify(&kernel).unwrap();
        Self(kernel)
    }

    pub fn count(&self, text: &str) -> usize {
        self.to_string().matches(text).count()
    }

    /// Whether each of `texts` first appears after the one before it.
    pub fn has_in_order<const N: usize>(&self, texts: [&str; N]) -> bool {
        let places = texts.map(|text| self.to_string().find(text));
        places[0].is_some() && places.is_sorted()
    }

    /// The words of `%out`, which start as zeros. Fails on an access outside a buffer.
    pub fn run(&self, keys: &[u32], table: &[u32]) -> Result<Vec<u32>> {
        let kernel = self.after(note_lowering::lower).0;
        let mut memory = Allocations::default();
        let program = Program::load(&library("").link(&[&kernel], Target::Sm90), &mut memory)?;
        let zeros = [0; THREADS as usize];
        let [keys_at, table_at, out, frame] = [keys, table, &zeros, &zeros].map(|words| {
            memory.0.push(bytemuck::cast_slice(words).into());
            Allocations::address(memory.0.len() - 1)
        });
        let words = [keys_at, keys.len() as u64, table_at, table.len() as u64, out, frame];
        let launch = Launch {
            kernel: program.kernel("sample").context("the sample is gone")?,
            blocks: 1,
            threads: THREADS,
            shared_bytes: 1 << 16,
            parameter: bytemuck::cast_slice(&words).into(),
        };
        let machine =
            Machine { resident_blocks: 1, stack_bytes: 0, is_reversed: false, most_steps: 1 << 24 };
        Grid::new(&program, &launch, machine)?.finish(&mut memory)?;
        let mut words = zeros.to_vec();
        memory.load(out, bytemuck::cast_slice_mut(&mut words))?;
        Ok(words)
    }

    /// Runs both on inputs that keep within each other, and on some that do not.
    #[track_caller]
    pub fn assert_means_the_same_as(&self, original: &Self) {
        let mut outcomes = Vec::new();
        for (keys_len, table_len, bound) in [(64, 64, 64), (40, 33, 33), (32, 9, 20), (5, 0, 3)] {
            // Following the keys from any index leads down to zero.
            let keys: Vec<_> = (0..keys_len).map(|k| k * 5 / 6 % bound).collect();
            let table: Vec<_> = (0..table_len).map(|k| (k * 7 + 3) % bound).collect();
            let expected = original.run(&keys, &table).unwrap();
            assert_eq!(self.run(&keys, &table).unwrap(), expected, "{self}");
            outcomes.extend(expected);
        }
        assert!(outcomes.iter().any(|word| ![0, PANICKED].contains(word)), "it computes nothing");
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.write_str(&self.0.print(Target::Sm90))
    }
}

pub fn functions(ptx: &str) -> Vec<Function> {
    let definitions = Module::parse(ptx).unwrap().functions;
    definitions.iter().map(|definition| definition.parse(Scopes::Opened).unwrap()).collect()
}

pub fn library(ptx: &str) -> Library {
    let Module { variables, imports, .. } = Module::parse(ptx).unwrap();
    Library::new("8.1".into(), variables, imports, functions(ptx))
}

#[derive(Default)]
struct Allocations(Vec<Vec<u8>>);

impl Allocations {
    fn address(number: usize) -> u64 {
        (number as u64 + 1) << 32
    }

    fn get(&mut self, address: u64, len: usize) -> Result<&mut [u8]> {
        let allocation = self.0.get_mut(((address >> 32) as usize).wrapping_sub(1));
        let bytes = allocation.and_then(|it| it.get_mut(address as u32 as usize..)?.get_mut(..len));
        bytes.with_context(|| format!("{address:#x} is outside every buffer"))
    }
}

impl Host for Allocations {
    fn allocate(&mut self, bytes: usize) -> u64 {
        self.0.push(vec![0; bytes]);
        Self::address(self.0.len() - 1)
    }

    fn load(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.get(address, bytes.len()).map(|stored| bytes.copy_from_slice(stored))
    }

    fn store(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.get(address, bytes.len()).map(|stored| stored.copy_from_slice(bytes))
    }

    fn call(&mut self, function: &str, _: &[u64]) -> Result<u64> {
        bail!("a sample cannot call `{function}`")
    }

    fn nanoseconds(&mut self) -> u64 {
        0
    }
}
