//! The ways in which a place can run a case, none of which may change its result.

use std::fmt;

use crate::{Context, Isa, Launch, Place, Result, Schedule};

/// One way to run ops. It prints as its two [labels](Self::labels) with a slash between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    /// On the CPU, with so many threads.
    Cpu(Isa, usize),
    /// On a GPU.
    Gpu(Launch),
    /// In the simulator.
    Sim(Launch, Schedule),
}

impl Setting {
    /// One thread, an even split, and a count that divides no size evenly.
    pub const THREADS: [usize; 3] = [1, 2, 7];

    /// Every setting that is checked on `place`. The simulator gives each launch its own schedule,
    /// and half of them each warp width.
    pub fn all(place: Place) -> Vec<Self> {
        let simulated = |(seed, launch)| {
            let warp = if 2 * seed < Launch::ALL.len() { 32 } else { 64 };
            Self::Sim(launch, Schedule::new(warp, seed as u64).expect("both widths are valid"))
        };
        match place {
            Place::Cpu => Isa::available()
                .flat_map(|isa| Self::THREADS.map(|count| Self::Cpu(isa, count)))
                .collect(),
            _ if place == Place::Sim => {
                Launch::ALL.into_iter().enumerate().map(simulated).collect()
            }
            _ => Launch::ALL.map(Self::Gpu).to_vec(),
        }
    }

    /// The current context, with this setting.
    pub fn context(self) -> Result<Context> {
        let current = Context::current()?;
        match self {
            Self::Cpu(isa, threads) => current.with_isa(isa)?.with_threads(threads),
            Self::Gpu(launch) => Ok(current.with_launch(launch)),
            Self::Sim(launch, schedule) => Ok(current.with_launch(launch).with_schedule(schedule)),
        }
    }

    /// What it shares with its neighbours in [`Self::all`], and what tells it from them.
    pub fn labels(self) -> [String; 2] {
        match self {
            Self::Cpu(isa, threads) => [isa.to_string(), threads.to_string()],
            Self::Gpu(launch) => ["launch".to_owned(), launch.to_string()],
            Self::Sim(launch, schedule) => {
                [format!("warp {}", schedule.warp()), launch.to_string()]
            }
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.labels().join("/"))
    }
}
