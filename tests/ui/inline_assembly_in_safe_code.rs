//! Inline PTX can read, write or wait for anything, so the compiler cannot vouch for it.

use warpweft::prelude::*;

#[kernel]
#[expect(unsafe_code)] //+
pub fn reverse(x: &mut u32) {
    //- warpweft::ptx!(("brev.b32 {0}, {0};", inout(reg32) *x) else { *x = x.reverse_bits() });
    // SAFETY: only reads and writes its operand. //+
    unsafe { //+
        warpweft::ptx!(("brev.b32 {0}, {0};", inout(reg32) *x) else { *x = x.reverse_bits() }) //+
    }; //+
}

#[cfg(test)]
check!(|queue| {
    let mut x = Buffer::from(vec![1]);
    queue.submit(reverse::over(1, &mut x))?;
    assert_eq!(x.read()?, [1 << 31]);
});
