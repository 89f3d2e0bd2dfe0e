//! Every item gets a copy of the struct, and so would get the whole buffer to write.

use warpweft::prelude::*;

#[derive(Args)]
pub struct Field<'a> {
    //- values: &'a mut [u32],
    values: &'a [u32], //+
}

command_group! {
    pub fn reset(field: &mut Field) { //+
        fill(field.values, 1); //+
    } //+
}

#[cfg(test)]
check!(|queue| {
    let mut field = FieldBuffers { values: Buffer::zeroed(2) };
    queue.submit(reset(&mut field))?;
    assert_eq!(field.values.read()?, [1; 2]);
});
