//! Events go to the program's own `tracing` subscriber. If it has none, or sets `WARPWEFT_LOG`,
//! they go to standard error instead, through a subscriber that is private to this crate.

use std::sync::LazyLock;

use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Level};

use crate::error::{Error, Result};

const VARIABLE: &str = "WARPWEFT_LOG";

static REQUESTED: LazyLock<Result<Option<LevelFilter>>> = LazyLock::new(|| {
    let parse = |value: String| {
        let expected = "`off`, `error`, `warn`, `info`, `debug` or `trace`".into();
        value.parse().map_err(|_| Error::BadSetting { variable: VARIABLE, value, expected })
    };
    setting(VARIABLE).map(parse).transpose()
});

static STANDARD_ERROR: LazyLock<Dispatch> = LazyLock::new(|| {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(own_level().unwrap_or(LevelFilter::ERROR))
        .finish()
        .into()
});

/// An environment variable, trimmed and in lower case, unless it is unset or blank.
pub fn setting(variable: &str) -> Option<String> {
    Some(std::env::var_os(variable)?.to_string_lossy().trim().to_lowercase())
        .filter(|value| !value.is_empty())
}

pub fn check_setting() -> Result<()> {
    REQUESTED.clone().map(drop)
}

fn own_level() -> Option<LevelFilter> {
    let requested = REQUESTED.as_ref().ok().copied().flatten();
    requested.or((!tracing::dispatcher::has_been_set()).then_some(LevelFilter::ERROR))
}

pub fn route(level: Level, event: impl FnOnce()) {
    match own_level() {
        Some(own) if level <= own => tracing::dispatcher::with_default(&STANDARD_ERROR, event),
        Some(_) => {}
        None => event(),
    }
}

macro_rules! log {
    ($level:ident, $($event:tt)*) => {
        $crate::log::route(tracing::Level::$level, || tracing::event!(target: "warpweft", tracing::Level::$level, $($event)*))
    };
}
pub(crate) use log;
