//! The reference for space-to-depth and depth-to-space.

use super::{Direction, Plan};
use crate::tensor::bits;
use crate::{View, ViewMut};

pub(super) fn rearrange(plan: &Plan, x: &View, mut out: ViewMut) {
    let ([c, h, w], pack) = (plan.layout.axes(), plan.layout.pack());
    for position in 0..out.shape().elements() {
        let mut at = out.shape().coordinates(position);
        let target = [at[c] * pack + at.get(4).unwrap_or(&0), at[h], at[w]];
        let [channel, row, column] = match plan.direction {
            Direction::ToDepth => plan.blocks.to_space(target),
            Direction::ToSpace => plan.blocks.to_depth(target),
        };
        (at[c], at[h], at[w]) = (channel / pack, row, column);
        if let Some(lane) = at.get_mut(4) {
            *lane = channel % pack;
        }
        out.set_bits(position, bits(x.bytes_at(&at)));
    }
}
