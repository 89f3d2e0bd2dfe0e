//! Gives each warp the shared memory through which it stores wide elements, if there is room.

use warpweft_device::abi::notes::{Note, NoteKind};

use crate::ptx::analysis::Definitions;
use crate::ptx::ir::{Function, Instruction, Special, Variable, ptx};
use crate::ptx::library::Library;

const NAME: &str = "staging";
/// What a kernel may declare.
const MOST_BYTES: u32 = 48 * 1024;
/// The same, where a resident loop may want shared memory too.
const MOST_BYTES_IN_A_LOOP: u32 = 27 * 1024;

pub fn make_room(kernel: &mut Function, threads: u32, library: &Library) {
    if !kernel.instructions().any(|note| note.is_note(NoteKind::StagingRoom)) {
        return;
    }
    let has_loop = kernel.instructions().any(|note| note.is_note(NoteKind::GroupLoop));
    let most = if has_loop { MOST_BYTES_IN_A_LOOP } else { MOST_BYTES };
    let (room, definitions) =
        (most.saturating_sub(library.static_shared_bytes(kernel)), Definitions::of(kernel));
    let fitting = |note: &Instruction| {
        let Some(Note::StagingRoom { bytes }) = note.note() else { return None };
        let bytes = definitions.constant(kernel, bytes)? as u32;
        (bytes * threads <= room).then(|| (note.results[0], bytes))
    };
    let (served, sizes): (Vec<_>, Vec<_>) = kernel.instructions().filter_map(fitting).unzip();
    let Some(widest) = sizes.into_iter().max() else { return };
    kernel.variables.push(Variable::shared(NAME, 4, widest * threads));
    kernel.rewrite(|code, note| match note.results[..] {
        [address] if served.contains(&address) => {
            let (thread, start) =
                (code.value(ptx!("mov.u32", Special::Thread)), code.shared_address(NAME));
            let first_of_warp = code.value(ptx!("and.b32", thread, -32));
            code.assign(address, ptx!("mad.lo.u32", first_of_warp, widest, start));
        }
        _ => code.push(note),
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::{Sample, library};

    fn has_room(bytes: u32, more: &str) -> bool {
        let sample =
            Sample::new(&format!("{more} warpweft.staging_room %r1, {bytes}; st.b32 [%own], %r1"));
        let after = sample.after(|kernel| make_room(kernel, 256, &library("")));
        let has_room = after.run(&[], &[]).unwrap()[0] != u32::MAX;
        assert_eq!(after.count(&format!("{NAME}[{}]", 256 * bytes)), usize::from(has_room));
        has_room
    }

    #[test]
    fn a_block_gets_room_up_to_a_limit_that_is_lower_in_a_resident_loop() {
        assert!(has_room(192, "") && !has_room(196, ""));
        assert!(has_room(108, "warpweft.group_loop;") && !has_room(112, "warpweft.group_loop;"));
    }
}
