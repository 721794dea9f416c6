//! Hands out tasks to threads. Tasks are numbered, and need only tasks with lower numbers.
//!
//! The needs that are known beforehand keep a task from starting too early. A task that finds another need on the way
//! waits for it, and meanwhile runs tasks below that one. The lowest unfinished task needs nothing, and every waiting
//! thread may run it, so there is no deadlock.

use std::collections::BinaryHeap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How many waiting tasks a thread may stack up before it runs only tasks that cannot wait.
const NESTING_BUDGET: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// For so many other tasks; ready at zero.
    Waiting(u32),
    Running,
    Done,
}

struct Board {
    progress: Vec<Progress>,
    /// By urgency. A task may have been taken in another way.
    ready: BinaryHeap<(u64, u32)>,
    lowest_unfinished: usize,
    sleepers: usize,
    is_abandoned: bool,
}

pub struct Schedule {
    /// The tasks that are known to need each.
    dependants: Vec<Vec<u32>>,
    /// Empty if the tasks run in order.
    urgency: Vec<u64>,
    board: Mutex<Board>,
    changed: Condvar,
}

impl Schedule {
    /// With `in_order` there must be one thread. Otherwise the task that starts the heaviest chain goes first.
    pub fn new(dependants: Vec<Vec<u32>>, weight: impl Fn(usize) -> u64, in_order: bool) -> Self {
        let count = dependants.len();
        let urgency = if in_order { Vec::new() } else { heaviest_chains(&dependants, weight) };
        let mut needs = vec![0; count];
        dependants.iter().take(urgency.len()).flatten().for_each(|&task| needs[task as usize] += 1);
        let ready =
            (0..urgency.len()).filter(|&task| needs[task] == 0).map(|task| (urgency[task], task as u32)).collect();
        let progress = needs.into_iter().map(Progress::Waiting).collect();
        let board = Mutex::new(Board { progress, ready, lowest_unfinished: 0, sleepers: 0, is_abandoned: false });
        Self { dependants, urgency, board, changed: Condvar::new() }
    }

    /// The time of the longest chain of tasks.
    pub fn critical_path(&self, time: impl Fn(usize) -> Duration) -> Duration {
        let chains = heaviest_chains(&self.dependants, |task| time(task).as_nanos() as u64);
        Duration::from_nanos(chains.into_iter().max().unwrap_or(0))
    }

    fn lock(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the first task that `choose` offers, unless `is_over` comes true before.
    fn take(
        &self,
        is_over: impl Fn(&Board) -> bool,
        choose: impl Fn(&mut Board) -> Option<usize>,
    ) -> Option<Claim<'_>> {
        let mut board = self.lock();
        while !board.is_abandoned && !is_over(&board) {
            if let Some(task) = choose(&mut board) {
                board.progress[task] = Progress::Running;
                return Some(Claim { schedule: self, task });
            }
            board.sleepers += 1;
            board = self.changed.wait(board).unwrap_or_else(PoisonError::into_inner);
            board.sleepers -= 1;
        }
        None
    }

    /// `None` once all tasks are done.
    pub fn next(&self) -> Option<Claim<'_>> {
        self.take(
            |board| board.lowest_unfinished == board.progress.len(),
            |board| {
                if self.urgency.is_empty() {
                    return Some(board.lowest_unfinished);
                }
                let tasks = std::iter::from_fn(|| board.ready.pop()).map(|entry| entry.1 as usize);
                tasks.into_iter().find(|&task| board.progress[task] == Progress::Waiting(0))
            },
        )
    }

    /// A task to run while waiting for `wanted`, on top of `nesting` others. `None` once that is done.
    pub fn next_until(&self, wanted: usize, nesting: usize) -> Option<Claim<'_>> {
        self.take(
            |board| board.progress[wanted] == Progress::Done,
            |board| {
                let lowest = board.lowest_unfinished;
                let highest = if nesting < NESTING_BUDGET { wanted } else { lowest };
                [highest].into_iter().chain(lowest..highest).find(|&task| board.progress[task] == Progress::Waiting(0))
            },
        )
    }
}

fn heaviest_chains(dependants: &[Vec<u32>], weight: impl Fn(usize) -> u64) -> Vec<u64> {
    let mut chains = vec![0; dependants.len()];
    for (task, above) in dependants.iter().enumerate().rev() {
        chains[task] = weight(task) + above.iter().map(|&next| chains[next as usize]).max().unwrap_or(0);
    }
    chains
}

/// The right to run a task. Dropping it marks the task as done; after a panic, it ends the whole schedule.
pub struct Claim<'s> {
    schedule: &'s Schedule,
    pub task: usize,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let (schedule, mut board) = (self.schedule, self.schedule.lock());
        board.is_abandoned |= std::thread::panicking();
        board.progress[self.task] = Progress::Done;
        while board.progress.get(board.lowest_unfinished) == Some(&Progress::Done) {
            board.lowest_unfinished += 1;
        }
        for &task in schedule.dependants[self.task].iter().take_while(|_| !schedule.urgency.is_empty()) {
            if let Progress::Waiting(needs) = &mut board.progress[task as usize] {
                *needs -= 1;
                if *needs == 0 {
                    board.ready.push((schedule.urgency[task as usize], task));
                }
            }
        }
        if board.sleepers != 0 {
            schedule.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use super::*;

    /// Each task declares a need of its half, and discovers one of its predecessor.
    fn run(schedule: &Schedule, done: &[AtomicBool], claim: Claim<'_>, nesting: usize) {
        if let Some(previous) = claim.task.checked_sub(1) {
            assert!(done[claim.task / 2].load(SeqCst));
            while let Some(other) = schedule.next_until(previous, nesting) {
                run(schedule, done, other, nesting + 1);
            }
            assert!(done[previous].load(SeqCst));
        }
        assert!(nesting <= NESTING_BUDGET + 1);
        assert!(!done[claim.task].swap(true, SeqCst));
    }

    #[test]
    fn needs_found_on_the_way_are_met_on_any_number_of_threads() {
        const TASKS: u32 = 500;
        for threads in [1, 2, 5] {
            let doubles =
                |task| [2 * task, 2 * task + 1].into_iter().filter(|next| (1..TASKS).contains(next)).collect();
            let schedule = Schedule::new((0..TASKS).map(doubles).collect(), |task| task as u64, false);
            let done: Vec<AtomicBool> = (0..TASKS).map(|_| AtomicBool::new(false)).collect();
            std::thread::scope(|scope| {
                for _ in 0..threads {
                    scope.spawn(|| {
                        std::iter::from_fn(|| schedule.next()).for_each(|claim| run(&schedule, &done, claim, 0))
                    });
                }
            });
            assert!(done.iter().all(|task| task.load(SeqCst)));
        }
    }
}
