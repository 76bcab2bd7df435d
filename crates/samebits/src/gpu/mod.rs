//! What the GPU paths of all ops share: drivers, memory, launching and tuning.
//!
//! Everything above [`driver`] is the same for NVIDIA, AMD and the simulator.

mod copy;
#[allow(unsafe_code)]
mod driver;
#[allow(unsafe_code)]
mod memory;
mod operand;
#[allow(unsafe_code)]
mod session;
#[allow(unsafe_code)]
mod simulator;
mod teams;
#[cfg(test)]
#[allow(unsafe_code)]
mod tests;
mod tune;

pub(crate) use memory::release_memory;
pub use memory::{DeviceMemory, DeviceRuntime};
pub(crate) use operand::{Operand, Walk};
pub(crate) use session::Gpu;
pub use session::{device_name, synchronize};
pub use simulator::Schedule;
#[doc(hidden)]
pub use simulator::simulate;
pub use teams::Launch;
pub(crate) use teams::Rows;
pub(crate) use tune::Family;
pub use tune::{Tuning, tunings};

/// The settings of a context that only GPUs read.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub runtime: Option<&'static dyn DeviceRuntime>,
    pub schedule: Schedule,
    /// If not given, the autotuner chooses.
    pub launch: Option<Launch>,
    /// Whether allocations get guard zones.
    pub is_guarded: bool,
}

impl Settings {
    pub const DEFAULT: Self =
        Self { runtime: None, schedule: Schedule::DEFAULT, launch: None, is_guarded: false };
}

#[cfg(test)]
thread_local! {
    /// The kernels and paths that this thread has used, which the case table must all reach.
    pub(crate) static REACHED: std::cell::RefCell<std::collections::HashSet<&'static str>> =
        Default::default();
}

/// Notes that a kernel or a path was used.
pub(crate) fn note(_name: &'static str) {
    #[cfg(test)]
    REACHED.with_borrow_mut(|reached| reached.insert(_name));
}
