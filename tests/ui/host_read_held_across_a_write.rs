// The submission changes the buffer while the host is still looking at it.

use warpweft::prelude::*;

command_group! {
    fn clear(v: &mut [u32]) {
        fill(v, 0);
    }
}

fn main() -> warpweft::Result<()> {
    let mut v = warpweft::Buffer::zeroed(8);
    let seen = v.read()?;
    warpweft::Queue::new()?.submit(clear(&mut v))?;
    println!("{seen:?}");
    Ok(())
}
