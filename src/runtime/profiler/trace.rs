//! A trace in the JSON format that Perfetto opens, written as the program runs.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::Work;
use crate::error::{Error, ErrorKind, Result, print_to_stderr};
use crate::runtime::schedule::Queue;

/// About 500 MB, which is as much as a viewer opens. The table goes on counting.
const MAX_SPANS: u64 = 5_000_000;
/// The trace's "process" of the host threads; device `n` is `HOST + 1 + n`.
const HOST: usize = 1;

pub struct Trace {
    path: PathBuf,
    /// Holds the first failure, which is reported at exit.
    file: io::Result<BufWriter<File>>,
    spans: u64,
    named_tracks: HashSet<(usize, usize)>,
    /// For each device, what to add to its clock to get ours, in nanoseconds.
    clock_offsets: HashMap<usize, i128>,
    /// Where the last span of each queue's track ends.
    track_ends: HashMap<(usize, usize), i128>,
}

impl Trace {
    pub fn create(path: &Path) -> Result<Self> {
        let mut file = BufWriter::new(File::create(path).map_err(|it| unwritable(path, &it))?);
        let host =
            json!({"ph": "M", "name": "process_name", "pid": HOST, "args": {"name": "host"}});
        Ok(Self {
            path: path.to_owned(),
            file: write!(file, "{{\"traceEvents\":[\n{host}").map(|()| file),
            spans: 0,
            named_tracks: HashSet::default(),
            clock_offsets: HashMap::default(),
            track_ends: HashMap::default(),
        })
    }

    pub fn add_host_span(&mut self, name: &str, span: Range<Duration>) {
        // SAFETY: `gettid` has no precondition.
        let thread = unsafe { libc::gettid() } as usize;
        let span = span.start.as_nanos() as i128..span.end.as_nanos() as i128;
        self.add_span((HOST, thread), name, span, json!({}));
    }

    /// `times` is on the device's clock. `window`, on ours, is from the submission until the host
    /// learned that the command was done.
    pub fn add_command(
        &mut self,
        queue: &Queue,
        work: &Work,
        times: Range<u64>,
        window: Range<Duration>,
    ) {
        // The clocks are unrelated, drift and wrap. The offset moves no more than it takes to keep
        // each command inside its window.
        let earliest = window.start.as_nanos() as i128 - i128::from(times.start);
        let latest = window.end.as_nanos() as i128 - i128::from(times.end);
        let offset = self.clock_offsets.entry(queue.device.0).or_insert(earliest);
        if *offset > latest || *offset < earliest {
            *offset = earliest;
        }
        let track = (HOST + 1 + queue.device.0, queue.number + 1);
        // Spans of one track must not overlap.
        let track_end = self.track_ends.entry(track).or_default();
        let start = (i128::from(times.start) + *offset).max(*track_end);
        *track_end = start + i128::from(times.end.saturating_sub(times.start));
        let span = start..*track_end;
        match work {
            Work::Kernel(name) => self.add_span(track, name, span, json!({})),
            Work::Transfer { direction, bytes, .. } => {
                self.add_span(track, direction.name(), span, json!({"bytes": bytes}));
            }
        }
    }

    fn add_span(
        &mut self,
        (pid, tid): (usize, usize),
        name: &str,
        span: Range<i128>,
        details: Value,
    ) {
        self.spans += 1;
        if self.spans > MAX_SPANS {
            return;
        }
        if self.named_tracks.insert((pid, tid)) {
            let mut label = |kind: &str, name: String| {
                self.write(json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}}));
            };
            if pid == HOST {
                label("thread_name", format!("thread {tid}"));
            } else {
                label("process_name", format!("device {}", pid - HOST - 1));
                label("thread_name", format!("queue {}", tid - 1));
            }
        }
        let [start, length] = [span.start, span.end - span.start].map(|time| time as f64 / 1e3);
        self.write(json!({
            "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": length, "args": details,
        }));
    }

    fn write(&mut self, event: Value) {
        if let Ok(file) = &mut self.file
            && let Err(error) = write!(file, ",\n{event}")
        {
            self.file = Err(error);
        }
    }

    pub fn close(&mut self) -> Result<()> {
        if self.spans > MAX_SPANS {
            print_to_stderr(&format!("mgpu: the trace holds only the first {MAX_SPANS} spans\n"));
        }
        let file = std::mem::replace(&mut self.file, Err(io::Error::other("already closed")));
        let closed =
            file.and_then(|mut file| file.write_all(b"\n]}\n").and_then(|()| file.flush()));
        closed.map_err(|error| unwritable(&self.path, &error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::of(
        ErrorKind::Io,
        format!("cannot write the trace {}: {error}", path.display()),
        "set MGPU_PROFILE to a path in a writable folder, or to 1 for the table alone",
    )
}
