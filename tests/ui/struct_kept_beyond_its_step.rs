//! A `'static` slice could be stored, and read after its buffer is freed.

use warpweft::prelude::*;

#[derive(Args)]
pub struct Table<'a> {
    values: &'a [u32],
}
//- fn first(table: Table<'static>) -> u32 {
fn first(table: Table<'_>) -> u32 { //+
    table.values[0]
}

command_group! {
    pub fn peek(table: Table<'static>) -> u32 {
        single_task(|| first(table))
    }
}

#[cfg(test)]
check!(|queue| {
    assert_eq!(queue.submit(peek(TableArgs { values: &vec![7].into() }))?.wait()?, 7);
});
