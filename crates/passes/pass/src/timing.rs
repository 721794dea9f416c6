//! Where the time went.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct PassTime {
    pub name: &'static str,
    /// Summed over threads for a function pass; elapsed for a module pass.
    pub time: Duration,
    pub runs: u64,
    /// The runs of a function pass that changed something.
    pub changes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Times {
    pub passes: Vec<PassTime>,
    /// The time of all tasks that could run side by side, and of the longest chain of them in each phase.
    pub parallel_work: Duration,
    pub parallel_span: Duration,
}

impl Times {
    pub(crate) fn add(&mut self, name: &'static str, time: Duration, changed: bool) {
        let index = self.passes.iter().position(|pass| pass.name == name).unwrap_or_else(|| {
            self.passes.push(PassTime { name, time: Duration::ZERO, runs: 0, changes: 0 });
            self.passes.len() - 1
        });
        let pass = &mut self.passes[index];
        pass.time += time;
        pass.runs += 1;
        pass.changes += u64::from(changed);
    }

    pub fn total_work(&self) -> Duration {
        self.passes.iter().map(|pass| pass.time).sum()
    }

    /// The time that no number of cores would shorten. Work that is not known to be parallel counts as serial.
    pub fn critical_path(&self) -> Duration {
        self.total_work().saturating_sub(self.parallel_work) + self.parallel_span
    }

    /// The speed-up over one core that the work and the critical path predict, by Brent's bound.
    pub fn predicted_speedup(&self, cores: u32) -> f64 {
        let (work, path) = (self.total_work().as_secs_f64(), self.critical_path().as_secs_f64());
        work / (path + (work - path).max(0.0) / f64::from(cores)).max(f64::MIN_POSITIVE)
    }
}
