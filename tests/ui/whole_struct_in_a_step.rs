//! The method could gather from any field, the one being written among them.

use warpweft::prelude::*;

#[derive(Args)]
pub struct Particles<'a> {
    x: &'a [f32],
    v: &'a [f32],
}
//-
//- impl Particles<'_> {
    //- fn pull(&self, i: Index) -> f32 { self.x[0] - self.x[i] }
//- }

command_group! {
    pub fn accelerate(ps: &mut Particles) {
        //- parallel_for(ps.v.len(), |i| ps.v[i] += ps.pull(i));
        parallel_for(ps.v.len(), |i| ps.v[i] += ps.x[0] - ps.x[i]); //+
    }
}

#[cfg(test)]
check!(|queue| {
    let mut ps = ParticlesBuffers { x: vec![1.0, 3.0].into(), v: Buffer::zeroed(2) };
    queue.submit(accelerate(&mut ps))?;
    assert_eq!(ps.v.read()?, [0.0, -2.0]);
});
