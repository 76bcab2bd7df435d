//! The library through its public interface.

mod accuracy;
mod compare;
mod edges;
mod errors;
mod exact_sums;
mod fingerprint;
mod matmul;
mod places;
mod promise;
mod runtime;
mod support;
mod views;
