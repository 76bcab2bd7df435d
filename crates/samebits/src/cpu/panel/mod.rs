//! Panels: how any tensor, of any dtype and strides, reaches a kernel.
//!
//! An op sees each operand as a [`Matrix`] whose rows are independent and whose columns are
//! reduced. A [`Grid`] cuts the matrix into bands of rows, and bands into cache-sized tiles. A tile
//! is loaded as a [`Panel`] of the compute type: borrowed where memory already has that form, and
//! otherwise gathered, widened and transposed. So a kernel is written once, for contiguous lines,
//! and compiled per compute type and instruction set only.
//!
//! A tile is laid out *along* the rows, each row being a line, or *across* them, each column being
//! a line and each lane holding another row. Narrow rows, and rows that lie side by side in memory,
//! go across.

mod axes;
mod convert;
mod flat;
mod grid;
mod lines;
mod matrix;
mod moves;
mod per_row;
pub(crate) mod product;
mod reduction;
mod sink;
mod sums;
mod sweep;
mod transpose;

pub(crate) use axes::Split;
pub(crate) use convert::Staged;
pub(crate) use flat::Flat;
pub(crate) use grid::{Band, Grid, Passes, Tile};
pub(crate) use lines::{Ahead, Lines, LinesMut, Panel};
pub(crate) use matrix::Matrix;
pub(crate) use per_row::PerRow;
pub(crate) use reduction::{
    BinnedSum, CarefulSum, CompensatedSum, FastSum, FixedSum, Reduction, Summation, TopTwo, Totals,
};
pub(crate) use sink::Sink;
pub(crate) use sums::{Formula, Products, add_exactly, merge_each, try_lanes};
pub(crate) use sweep::{Sweep, for_vectors};
