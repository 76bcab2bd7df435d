//! Where a tensor's memory is.

use std::fmt;
use std::str::FromStr;

use crate::error::bail;
use crate::{Error, Result};

/// Where a tensor's memory is, and so where ops on it run. All arguments of an op must be in one
/// place, and [`View::to_place`](crate::View::to_place) copies between places.
///
/// ```
/// use samebits::{Place, View};
///
/// assert_eq!("sim".parse(), Ok(Place::Sim));
/// let logits = View::from(&[3.0f32, 3.0]).to_place(Place::Sim)?;
/// let probabilities = samebits::softmax(&logits, -1)?;
/// assert_eq!(probabilities.place(), Place::Sim);
/// assert_eq!(probabilities.to_vec::<f32>()?, [0.5, 0.5]);
/// # Ok::<(), samebits::Error>(())
/// ```
///
/// A vendor's places exist only under its cargo feature:
///
#[cfg_attr(feature = "cuda", doc = "```")]
#[cfg_attr(not(feature = "cuda"), doc = "```compile_fail")]
/// assert_eq!(samebits::Place::Cuda(0).to_string(), "cuda:0");
/// ```
///
#[cfg_attr(feature = "hip", doc = "```")]
#[cfg_attr(not(feature = "hip"), doc = "```compile_fail")]
/// assert_eq!(samebits::Place::Hip(0).to_string(), "hip:0");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// The host's memory and processors.
    #[default]
    Cpu,
    /// The GPU simulator, which runs the GPU kernels on the host.
    Sim,
    /// The NVIDIA GPU with this number.
    #[cfg(feature = "cuda")]
    Cuda(u16),
    /// The AMD GPU with this number.
    #[cfg(feature = "hip")]
    Hip(u16),
}

impl Place {
    /// The number of a real GPU.
    pub fn number(self) -> Option<u16> {
        match self {
            Self::Cpu | Self::Sim => None,
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => Some(number),
            #[cfg(feature = "hip")]
            Self::Hip(number) => Some(number),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.pad("cpu"),
            Self::Sim => f.pad("sim"),
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => f.pad(&format!("cuda:{number}")),
            #[cfg(feature = "hip")]
            Self::Hip(number) => f.pad(&format!("hip:{number}")),
        }
    }
}

/// Ignores case. A GPU without a number is the first.
impl FromStr for Place {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let (kind, number) = lower.split_once(':').unwrap_or((&lower, "0"));
        match (kind, number.parse::<u16>()) {
            _ if lower == "cpu" => Ok(Self::Cpu),
            _ if lower == "sim" => Ok(Self::Sim),
            #[cfg(feature = "cuda")]
            ("cuda", Ok(number)) => Ok(Self::Cuda(number)),
            #[cfg(feature = "hip")]
            ("hip", Ok(number)) => Ok(Self::Hip(number)),
            (_, Ok(_)) if matches!(kind, "cuda" | "hip") => bail!(
                Device,
                "this build of samebits has no kernels for {lower}; expected one built with the {kind} feature"
            ),
            _ => bail!(Value, "unknown place {text:?}; expected cpu, sim, cuda:N or hip:N"),
        }
    }
}
