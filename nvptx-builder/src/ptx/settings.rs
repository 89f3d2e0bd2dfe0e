//! What the environment can change about the passes, for measuring and testing them.

use anyhow::{Context, Result};

use super::ir::keywords;

const WITHOUT: &str = "WARPWEFT_PTX_WITHOUT";
const VERIFY: &str = "WARPWEFT_PTX_VERIFY";

keywords! {
    /// The passes that are only there for speed.
    Optimisation {
        AddressSpaces "address_spaces",
        AtomicAggregation "atomic_aggregation",
        CheckMerging "check_merging",
        IndexNarrowing "index_narrowing",
        LoadBatching "load_batching",
        LoadHoisting "load_hoisting",
        LoadSinking "load_sinking",
        LoopPeeling "loop_peeling",
        ProgrammaticLaunch "programmatic_launch",
        StoreStaging "store_staging",
    }
}

#[derive(Default, Hash)]
pub struct Settings {
    pub without: Vec<Optimisation>,
    /// Otherwise the verifier runs only after the last.
    pub verifies_each_pass: bool,
}

impl Settings {
    pub const VARIABLES: [&str; 2] = [WITHOUT, VERIFY];

    pub fn from_environment() -> Result<Self> {
        let list = std::env::var(WITHOUT).unwrap_or_default().to_lowercase();
        let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
        let named = |name| {
            Optimisation::parse(name)
                .with_context(|| format!("{WITHOUT} names {name:?}, which is not a pass"))
        };
        Ok(Self {
            without: names.map(named).collect::<Result<_>>()?,
            verifies_each_pass: std::env::var_os(VERIFY).is_some_and(|value| !value.is_empty()),
        })
    }

    pub fn has(&self, pass: Optimisation) -> bool {
        !self.without.contains(&pass)
    }
}
