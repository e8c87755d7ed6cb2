//! One line on a terminal that says what a long lowering is doing.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, Once};
use std::thread;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(1);
const CLEAR_LINE: &str = "\r\x1b[K";

struct State {
    began: Instant,
    step: String,
    is_shown: bool,
}

static STATE: Mutex<Option<State>> = Mutex::new(None);

/// Notes the step that begins. `None` ends the work, and takes the line away.
pub fn report(step: Option<&str>) {
    if !io::stderr().is_terminal() {
        return;
    }
    static TICKER: Once = Once::new();
    TICKER.call_once(|| _ = thread::spawn(tick));
    let Ok(mut state) = STATE.lock() else { return };
    match step {
        Some(step) => {
            state
                .get_or_insert_with(|| State {
                    began: Instant::now(),
                    step: String::new(),
                    is_shown: false,
                })
                .step = step.into();
        }
        None if state.take().is_some_and(|it| it.is_shown) => eprint!("{CLEAR_LINE}"),
        None => {}
    }
}

fn tick() {
    loop {
        thread::sleep(PATIENCE / 5);
        if let Ok(Some(state)) = STATE.lock().as_deref_mut()
            && state.began.elapsed() > PATIENCE
        {
            eprint!("{CLEAR_LINE}mgpu: {} ({} s)", state.step, state.began.elapsed().as_secs());
            state.is_shown = true;
        }
    }
}
