//! `cargo xtask plant`: puts faults into a copy of the PTX passes, one at a time, to see that tests notice.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::build::{self, Build};
use crate::test;

const PASSES: &str = "nvptx-builder/src/ptx/passes";

struct Fault {
    pass: &'static str,
    effect: &'static str,
    right: &'static str,
    wrong: &'static str,
}

const FAULTS: [Fault; 10] = [
    Fault {
        pass: "load_hoisting",
        effect: "a load after a loop uses the loop's first index",
        right: "kernel.at(definitions.point(value)?).clone();",
        wrong: "definitions.point(value).map(|it| kernel.at(it).clone()).or_else(|| {
            let home = definitions.block(value);
            let position = kernel.blocks[home].parameters.iter().position(|it| *it == value)?;
            let (_, edge) = kernel.edges().find(|it| it.1.to == home && !dominators.dominates(home, it.0))?;
            Some(kernel.copy(value, edge.arguments[position]))
        })?;",
    },
    Fault {
        pass: "speculation",
        effect: "a load passes the test of its alignment",
        right: "is_multiple(part, size)",
        wrong: "is_multiple(part, size.min(1))",
    },
    Fault {
        pass: "panics",
        effect: "a deferred panic reads memory that is gone",
        right: "slot.ty.bits() < 64",
        wrong: "slot.ty.bits() <= 64",
    },
    Fault {
        pass: "load_hoisting",
        effect: "an early load has no test of its address",
        right: "Some(is_inside));",
        wrong: "Some(is_inside).filter(|_| false));",
    },
    Fault {
        pass: "load_batching",
        effect: "a gather runs after its check has failed",
        right: "streamed.or(batch.is_alive)",
        wrong: "streamed.or(batch.is_going)",
    },
    Fault {
        pass: "load_sinking",
        effect: "a load passes a store",
        right: "!instruction.is_plain_load() => Nature::Fixed",
        wrong: "!instruction.is_plain_load() => Nature::Free",
    },
    Fault {
        pass: "check_merging",
        effect: "one check that passes stands for all",
        right: "\"and.pred\"",
        wrong: "\"or.pred\"",
    },
    Fault {
        pass: "loop_peeling",
        effect: "later trips keep a load of changing memory",
        right: "instruction.is_invariant_load()",
        wrong: "instruction.is_plain_load()",
    },
    Fault {
        pass: "programmatic_launch",
        effect: "a stage reads before the one before has ended",
        right: "effects.reads.overlaps(Memory::GLOBAL)",
        wrong: "effects.reads.overlaps(Memory::NONE)",
    },
    Fault {
        pass: "atomic_aggregation",
        effect: "an atomic whose result is used goes to a block's copy",
        right: "!used.contains(&user.results[0])",
        wrong: "!used.is_empty()",
    },
];

impl Fault {
    fn file(&self) -> String {
        format!("{PASSES}/{}.rs", self.pass)
    }

    fn planted_in(&self, source: &str) -> Result<String> {
        let (code, _tests) = source.split_once("#[cfg(test)]").unwrap_or((source, ""));
        ensure!(
            code.matches(self.right).count() == 1,
            "`{}` is not once in {}",
            self.right,
            self.pass
        );
        Ok(source.replacen(self.right, self.wrong, 1))
    }
}

/// Plants the faults of `passes`, or all of them.
pub fn run(shell: &Shell, passes: &[String]) -> Result<()> {
    let copy = build::target_folder(shell)?.join("planted");
    for file in cmd!(shell, "git ls-files").read()?.lines() {
        let contents = shell.read_binary_file(file)?;
        if shell.read_binary_file(copy.join(file)).ok().as_ref() != Some(&contents) {
            shell.write_file(copy.join(file), contents)?;
        }
    }
    let (_folder, _target) =
        (shell.push_dir(&copy), shell.push_env("CARGO_TARGET_DIR", copy.join("target")));
    let (mut rows, mut missed) = (String::new(), 0);
    for fault in
        FAULTS.iter().filter(|it| passes.is_empty() || passes.iter().any(|name| name == it.pass))
    {
        let source = shell.read_file(fault.file())?;
        shell.write_file(fault.file(), fault.planted_in(&source)?)?;
        let caught = failures(shell);
        shell.write_file(fault.file(), source)?;
        let caught = caught?;
        missed += usize::from(caught.is_empty());
        rows += &format!("{}: {}; caught by [{}]\n", fault.pass, fault.effect, caught.join(", "));
    }
    print!("{rows}");
    ensure!(!rows.is_empty(), "no fault is planted in {}", passes.join(", "));
    ensure!(missed == 0, "no test caught {missed} of the faults");
    Ok(())
}

/// The tests that fail. A build that fails is an error, since it shows nothing about them.
fn failures(shell: &Shell) -> Result<Vec<&'static str>> {
    let packages = ["nvptx-builder", "warpweft-bodies", "warpweft-simulator"];
    let packages = &packages.map(|package| ["--package", package]).concat();
    let with = |targets: &[&'static str]| [packages, targets].concat();
    let build = Build::run(shell, &with(&["--lib", "--tests"]))?;
    let own = cmd!(shell, "cargo test {packages...} --lib").run();
    let bodies = test::simulate(shell, &build, &with(&["--test", "bodies"]));
    let outcomes = [("the passes' tests", own.is_ok()), ("the random bodies", bodies.is_ok())];
    Ok(outcomes.into_iter().filter(|(_, passed)| !passed).map(|(name, _)| name).collect())
}

#[test]
fn each_fault_still_has_its_place() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    for fault in FAULTS {
        let source = shell.read_file(fault.file())?;
        assert!(fault.planted_in(&source)?.contains(fault.wrong));
    }
    Ok(())
}
