//! The memory behind a view.

use crate::Place;

/// Memory on a device, which the host reaches only through its driver.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub place: Place,
    pub address: u64,
    pub bytes: usize,
}

/// A slice of the host's memory, or a region of a device's.
#[derive(Clone, Copy)]
pub(crate) enum Bytes<S> {
    Host(S),
    Device(Region),
}

impl<S: Default> Bytes<S> {
    pub fn place(&self) -> Place {
        match self {
            Self::Host(_) => Place::Cpu,
            Self::Device(region) => region.place,
        }
    }

    /// What the host can reach: of a device's memory, nothing.
    #[inline]
    pub fn host(self) -> S {
        match self {
            Self::Host(slice) => slice,
            Self::Device(_) => S::default(),
        }
    }
}

impl Bytes<&mut [u8]> {
    pub fn shared(&self) -> Bytes<&[u8]> {
        match self {
            Self::Host(slice) => Bytes::Host(slice),
            Self::Device(region) => Bytes::Device(*region),
        }
    }

    pub fn reborrowed(&mut self) -> Bytes<&mut [u8]> {
        match self {
            Self::Host(slice) => Bytes::Host(slice),
            Self::Device(region) => Bytes::Device(*region),
        }
    }
}
