//! Each field is a buffer, and this one is read while other items write it.

use warpweft::prelude::*;

#[derive(Args)]
pub struct Particles<'a> {
    x: &'a [f32],
}

command_group! {
    pub fn centre(ps: &mut Particles) {
        //- parallel_for(ps.x.len(), |i| ps.x[i] -= ps.x[0]);
        let first = ps.x[0]; //+
        parallel_for(ps.x.len(), |i| ps.x[i] -= first); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut ps = ParticlesBuffers { x: vec![2.0, 5.0].into() };
    queue.submit(centre(&mut ps))?;
    assert_eq!(ps.x.read()?, [0.0, 3.0]);
});
