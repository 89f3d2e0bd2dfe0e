//! The passes on small kernels. The GPU tests check that their results compute the same.

use super::function::Function;
use super::{batch, follow, hoist, loops, repairs, spaces};

const BUFFERS: &str = "
    warpweft.constant %rd1, %rd100, %rd101;
    warpweft.global %rd2, %rd102;";

/// `for k in 0..n { sum += x[col[k]] }`, with its bounds check.
const GATHER: &str = "
    mov.b64 %rd3, 0;
    mov.b32 %r1, 0;
$loop:
    add.s64 %rd4, %rd1, %rd3;
    ld.b32 %rd5, [%rd4];
    setp.ge.u64 %p1, %rd5, %rd103;
    @%p1 bra $panic;
    add.s64 %rd6, %rd2, %rd5;
    ld.b32 %r2, [%rd6];
    add.s32 %r1, %r1, %r2;
    add.s64 %rd3, %rd3, 4;
    setp.lt.u64 %p2, %rd3, %rd104;
    @%p2 bra $loop;
    st.b32 [%rd2], %r1;
    ret;
$panic:
    exit;";

fn kernel(body: &str) -> Function {
    let mut kernel = Function::parse("k", &format!(".entry k()\n{{\n{BUFFERS}{body}\n}}")).unwrap();
    spaces::resolve(&mut kernel);
    kernel
}

fn accesses(kernel: &Function) -> Vec<&str> {
    let accesses = kernel.instructions().filter(|it| ["ld", "st"].contains(&it.operation()));
    accesses.map(|access| access.opcode.as_str()).collect()
}

#[test]
fn an_access_gets_the_space_of_its_buffer() {
    assert_eq!(accesses(&kernel(GATHER)), ["ld.global.nc.b32", "ld.global.b32", "st.global.b32"]);
}

#[test]
fn a_pointer_that_may_be_to_either_buffer_is_not_constant() {
    let either = kernel("selp.b64 %rd3, %rd1, %rd2, %p1; ld.b32 %r1, [%rd3]; ret;");
    assert_eq!(accesses(&either), ["ld.global.b32"]);
    let or_the_stack = kernel("selp.b64 %rd3, %rd1, %SP, %p1; ld.b32 %r1, [%rd3]; ret;");
    assert_eq!(accesses(&or_the_stack), ["ld.b32"]);
}

#[test]
fn batched_gathers_are_guarded_and_the_original_loop_stays() {
    let mut batched = kernel(GATHER);
    batch::batch_loads(&mut batched, 64);
    let gathers = batched.instructions().filter(|it| it.opcode == "ld.global.b32");
    let (guarded, plain): (Vec<_>, Vec<_>) = gathers.partition(|load| load.guard.is_some());
    assert_eq!((guarded.len(), plain.len()), (8 + 4, 1));
}

#[test]
fn a_loop_that_stores_is_not_batched() {
    let mut stores = kernel(&GATHER.replace("add.s32 %r1, %r1, %r2;", "st.b32 [%rd6], %r1;"));
    let before = stores.to_string();
    batch::batch_loads(&mut stores, 64);
    assert_eq!(stores.to_string(), before);
}

#[test]
fn later_trips_load_only_what_can_change() {
    let mut resident = kernel(
        "$trip:
        warpweft.trip;
        ld.b32 %r1, [%rd1];
        ld.b32 %r2, [%rd2];
        setp.lt.u32 %p1, %r2, %r1;
        @%p1 bra $trip;
        ret;",
    );
    hoist::hoist_invariants(&mut resident, 512);
    assert_eq!(accesses(&resident), ["ld.global.nc.b32", "ld.global.b32", "ld.global.b32"]);
}

#[test]
fn a_loop_is_open_ended_unless_it_walks_data() {
    let counts = "$loop: add.s32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, %r2; @%p1 bra $loop; ret;";
    assert_eq!([GATHER, counts].map(|body| loops::has_open_ended(&kernel(body))), [false, true]);
}

fn opcodes(kernel: &Function) -> Vec<&str> {
    kernel.instructions().map(|instruction| instruction.opcode.as_str()).collect()
}

#[test]
fn a_stage_waits_after_its_constant_loads_and_checks_before_its_first_store() {
    let mut stage = kernel(
        "warpweft.follows; ld.b32 %r1, [%rd1]; ld.b32 %r2, [%rd2]; st.b32 [%rd2], %r1; ret;",
    );
    follow::follow_late(&mut stage);
    let mut order = opcodes(&stage);
    order.retain(|opcode| !opcode.starts_with("mov") && !opcode.starts_with("setp"));
    let (starts, waits) = ("griddepcontrol.launch_dependents", "griddepcontrol.wait");
    let load = "ld.global.b32";
    assert_eq!(
        order,
        [starts, "ld.global.nc.b32", waits, load, load, "exit", "st.global.b32", "ret"]
    );
}

#[test]
fn a_stage_checks_before_a_second_trip_and_waits_before_it_ends() {
    for (body, needed) in [("$loop: @%p1 bra $loop; ret;", "exit"), ("ret;", "griddepcontrol.wait")]
    {
        let mut stage = kernel(&format!("warpweft.follows; {body}"));
        follow::follow_late(&mut stage);
        let before_the_end = opcodes(&stage).into_iter().take_while(|opcode| *opcode != "ret");
        assert_eq!(before_the_end.filter(|opcode| *opcode == needed).count(), 1, "{stage}");
    }
}

#[test]
fn a_remainder_is_a_call_and_a_truncation_is_not() {
    let tail = "neg.f32 %r2, %r1; fma.rn.f32 %r3, %r2, %r8, %r9; ret;";
    let calls = ["cvt.rzi.f32.f32", "warpweft.truncate.f32"].map(|truncation| {
        let mut function = kernel(&format!("{truncation} %r1, %r7; {tail}"));
        repairs::repair(&mut function);
        assert_eq!(opcodes(&function)[2], "cvt.rzi.f32.f32");
        function.to_string().contains("[x], %r9; st.param.b32 [y], %r8; call")
    });
    assert_eq!(calls, [true, false]);
}
