//! A progress bar, for runs on a terminal that take a while.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use ferropt::pass::Progress;
use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

pub fn show_during<T>(progress: &Arc<Progress>, work: impl FnOnce() -> T) -> T {
    let (running, stopped) = mpsc::channel::<()>();
    let is_still_running = move |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if !is_still_running(PATIENCE) {
                return;
            }
            let style = ProgressStyle::with_template("{msg:28} {wide_bar} {pos}/{len} functions");
            let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
            loop {
                let (stage, done, total) = progress.now();
                bar.set_message(stage);
                bar.set_length(total as u64);
                bar.set_position(done.min(total) as u64);
                if !is_still_running(TICK) {
                    return bar.finish_and_clear();
                }
            }
        });
        let _running = running;
        work()
    })
}
