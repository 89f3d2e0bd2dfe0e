//! Memory is allocated at submit, so a length computed later could overrun it.

use warpweft::prelude::*;

command_group! {
    pub fn odd_total(x: &[u32]) -> u32 {
        let odd = sum(x.len(), |i| x[i] as usize % 2);
        //- let mut kept = temp::<u32>(odd);
        let mut kept = temp::<u32>(x.len()); //+
        compact(x.len(), kept, |i| (x[i] % 2 == 1).then_some(x[i]));
        sum(odd, |i| kept[i])
    }
}

#[cfg(test)]
check!(|queue| {
    assert_eq!(queue.submit(odd_total(&vec![2, 3, 4, 5].into()))?.wait()?, 8);
});
