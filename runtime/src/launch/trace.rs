//! The timeline that `WARPWEFT_TRACE` asks for, in the JSON form that Perfetto opens.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::sync::LazyLock;
use std::time::Instant;

use parking_lot::Mutex;

use super::Launch;
use crate::error::{Error, Result};
use crate::log::log;

const VARIABLE: &str = "WARPWEFT_TRACE";
const END: &str = "\n]\n";

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

static TRACE: LazyLock<Result<Option<Mutex<Trace>>>> = LazyLock::new(|| {
    let create =
        |value: String| match File::create(value.replace("%p", &std::process::id().to_string())) {
            Ok(file) => Ok(Mutex::new(Trace { file: BufWriter::new(file), tracks: Vec::new() })),
            Err(error) => Err(Error::BadSetting {
                variable: VARIABLE,
                value,
                expected: format!("a file that can be written ({error})"),
            }),
        };
    std::env::var(VARIABLE).ok().filter(|value| !value.is_empty()).map(create).transpose()
});

struct Trace {
    file: BufWriter<File>,
    /// The processor of each row, and when its last span ends. Spans that overlap need rows apart.
    tracks: Vec<(String, f64)>,
}

pub fn check_setting() -> Result<()> {
    TRACE.as_ref().map(drop).map_err(Clone::clone)
}

pub fn is_on() -> bool {
    matches!(*TRACE, Ok(Some(_)))
}

/// The trace's clock, in microseconds.
pub fn now() -> f64 {
    START.elapsed().as_secs_f64() * 1e6
}

/// What the timeline calls a stage.
pub fn name(launch: &Launch, stage: usize) -> String {
    let steps: Vec<_> =
        launch.group.schedule.stages[stage].steps.iter().map(ToString::to_string).collect();
    format!("{}, {}", launch.name(), steps.join(", "))
}

pub fn on_host<T>(launch: &Launch, stage: usize, work: impl FnOnce() -> T) -> T {
    let start = is_on().then(now);
    let outcome = work();
    start.inspect(|start| span("host", &name(launch, stage), [*start, now()]));
    outcome
}

pub fn span(processor: &str, name: &str, [start, end]: [f64; 2]) {
    with_trace(|Trace { file, tracks }| {
        let free = tracks.iter().position(|(known, busy)| known == processor && *busy <= start);
        let (track, pid) = (free.unwrap_or(tracks.len()), std::process::id());
        if free.is_none() {
            let title = serde_json::json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": track + 1, "args": { "name": processor } });
            write!(file, "{}\n{title}", if tracks.is_empty() { '[' } else { ',' })?;
            tracks.push((processor.into(), end));
        }
        tracks[track].1 = end;
        let span = serde_json::json!({ "ph": "X", "name": name, "cat": processor, "pid": pid, "tid": track + 1, "ts": start, "dur": end - start });
        write!(file, ",\n{span}")
    });
}

/// Makes the file whole, however the program then ends. The next span overwrites the ending.
pub fn flush() {
    with_trace(|Trace { file, tracks }| {
        let ending = format!("{}{END}", if tracks.is_empty() { "[" } else { "" });
        file.write_all(ending.as_bytes())?;
        file.flush()?;
        file.seek_relative(-(ending.len() as i64))
    });
}

fn with_trace(write: impl FnOnce(&mut Trace) -> std::io::Result<()>) {
    if let Ok(Some(trace)) = &*TRACE
        && let Err(error) = write(&mut trace.lock())
    {
        log!(ERROR, "cannot write the trace: {error}");
    }
}
