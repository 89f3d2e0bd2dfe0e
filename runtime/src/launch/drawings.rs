//! The files that `WARPWEFT_EXPLAIN` asks for: each group that runs, before and after the passes.

use std::path::PathBuf;
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::Launch;
use crate::error::{Error, Result};
use crate::schedule::Schedule;

const VARIABLE: &str = "WARPWEFT_EXPLAIN";

static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os(VARIABLE).filter(|value| !value.is_empty()).map(Into::into));

/// Writes the schedules of `launch` and of its calls, unless that has been done or is not wanted.
pub fn draw(launch: &Launch) -> Result<()> {
    static DRAWN: Mutex<Vec<&Schedule>> = Mutex::new(Vec::new());
    let Some(folder) = &*FOLDER else { return Ok(()) };
    let mut drawn = DRAWN.lock();
    let outcome = launch.try_each(&mut |launch| {
        let schedule = launch.group.schedule;
        if drawn.iter().any(|known| std::ptr::eq(*known, schedule)) {
            return Ok(());
        }
        let stem = match drawn.iter().filter(|known| known.name == schedule.name).count() {
            0 => schedule.name.to_owned(),
            namesakes => format!("{}-{}", schedule.name, namesakes + 1),
        };
        std::fs::create_dir_all(folder)?;
        let written = schedule.before_passes.unwrap_or(schedule);
        for (when, shown) in [("before", written), ("after", schedule)] {
            std::fs::write(folder.join(format!("{stem}.{when}.dot")), shown.dot())?;
        }
        let text = format!("Before the passes, {written}\nAfter the passes, {schedule}");
        std::fs::write(folder.join(format!("{stem}.txt")), text)?;
        drawn.push(schedule);
        Ok(())
    });
    outcome.map_err(|error: std::io::Error| Error::BadSetting {
        variable: VARIABLE,
        value: folder.display().to_string(),
        expected: format!("a folder that can be written ({error})"),
    })
}
