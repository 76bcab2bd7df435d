//! Where a tensor's memory is.

use crate::names::named_enum;

named_enum! {
    /// Where a tensor's memory is, and so where ops on it run.
    ///
    /// ```
    /// use samebits::Place;
    ///
    /// assert_eq!("cpu".parse(), Ok(Place::Cpu));
    /// assert!("cuda:0".parse::<Place>().is_err());
    /// ```
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Place as "place" {
        /// The host's memory and processors.
        #[default]
        Cpu = "cpu",
    }
}
