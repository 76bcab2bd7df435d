//! Shapes, borrowed views and owned tensors.

mod bytes;
mod element;
mod geometry;
mod owned;
mod place;
mod shape;
mod view;
mod view_mut;

pub(crate) use bytes::{Bytes, Region};
pub use element::Element;
pub(crate) use geometry::Geometry;
pub use owned::Tensor;
pub use place::Place;
pub use shape::Shape;
pub(crate) use shape::{AxisSet, PerAxis};
pub use view::View;
pub(crate) use view::bits;
pub use view_mut::ViewMut;
