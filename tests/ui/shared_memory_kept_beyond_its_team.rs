//! The next team gets the same memory, so a `'static` array would change under its holder.

use warpweft::prelude::*;

//- fn last(cells: Shared<'static, usize>) -> usize {
fn last(cells: Shared<'_, usize>) -> usize { //+
    cells[3]
}

command_group! {
    pub fn lasts(out: &mut [usize]) {
        teams(out.len(), 32, |i, team| out[i] = last(team.shared::<usize>(4, |k| i + k)));
    }
}

#[cfg(test)]
check!(|queue| {
    let mut out = Buffer::zeroed(2);
    queue.submit(lasts(&mut out))?;
    assert_eq!(out.read()?, [3, 4]);
});
