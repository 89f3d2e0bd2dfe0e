//! Nothing would order the two submissions, or the host's own reads and writes between them.

use warpweft::prelude::*;

command_group! {
    pub fn bump(v: &mut [u32]) -> u32 {
        v[0] += 1;
        v[0]
    }
}

#[cfg(test)]
check!(|queue| {
    //- let mut v = Buffer::zeroed(1);
    let v = std::sync::Mutex::new(Buffer::zeroed(1)); //+
    let counts = std::thread::scope(|scope| {
        //- let other = scope.spawn(|| queue.submit(bump(&mut v)));
        //- [queue.submit(bump(&mut v)), other.join().unwrap()]
        let submit = || queue.submit(bump(&mut v.lock().unwrap())); //+
        let other = scope.spawn(submit); //+
        [submit(), other.join().unwrap()] //+
    });
    let [first, second] = counts.map(|event| event?.wait());
    assert_eq!(first? + second?, 3);
});
