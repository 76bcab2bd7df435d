//! Describing a copy as vectors that are all the same shuffle of a few windows of the source.

use super::axes::{Axes, Axis, repeat, simplified, volume};
use super::pass::{MAX_VECTOR, Pass, Pattern, Window, width};
use crate::{Context, Isa};

/// A copy into a target that has no gaps. A vector holds its first few axes and part of the next.
#[derive(Clone)]
pub(super) struct Shuffle {
    pattern: Pattern,
    /// The axis that vectors cut, and how much of it each takes.
    cut: Axis,
    taken: usize,
    /// The axes above it.
    outer: Axes,
}

impl Shuffle {
    pub fn new(cx: &Context, axes: impl Iterator<Item = Axis>) -> Self {
        let (width, mut axes) = (width(cx), simplified(axes));
        if axes.first().is_none_or(|axis| axis.from != 1) {
            axes.insert(0, Axis { size: 1, from: 1, to: 1 });
        }
        // The baseline has no byte shuffle, so there a vector holds one run of the source.
        let most = if cx.isa() == Isa::Scalar { 1 } else { axes.len() };
        let whole = (1..most).take_while(|&count| 2 * volume(&axes[..count]) <= width).count();
        let (cut, outer) = (axes[whole], axes[whole + 1..].into());
        let taken = cut.size.min(width / volume(&axes[..whole]));
        axes[whole].size = taken;
        let held = &axes[..=whole];
        let pattern = Pattern {
            windows: if whole == 0 { Vec::new() } else { windows(held, width) },
            words: held[0].size.is_multiple_of(4) && held[1..].iter().all(|a| a.from % 4 == 0),
            width,
            filled: volume(held),
        };
        Self { pattern, cut, taken, outer }
    }

    /// How many windows each vector draws on.
    pub fn windows(&self) -> usize {
        self.pattern.windows.len().max(1)
    }

    fn vectors(&self) -> usize {
        self.cut.size.div_ceil(self.taken) * volume(&self.outer)
    }

    /// The number of loads and stores.
    pub fn cost(&self) -> usize {
        self.vectors() * (self.windows() + 1)
    }

    pub fn compile(self) -> Pass {
        let (cut, taken, mut vectors) = (self.cut, self.taken, Vec::with_capacity(self.vectors()));
        // The last vector along the cut overlaps the one before, and so needs no other pattern.
        let starts = (0..cut.size).step_by(taken).map(|start| start.min(cut.size - taken) as isize);
        vectors.extend(starts.map(|start| [start * cut.from, start * cut.to]));
        self.outer.iter().for_each(|axis| repeat(&mut vectors, axis));
        Pass::new(self.pattern, vectors)
    }
}

/// The fewest windows of `width` bytes that hold all the bytes along `axes`.
fn windows(axes: &[Axis], width: usize) -> Vec<Window> {
    // The offset in the source, and the index in the vector, of each byte.
    let (mut bytes, mut count) = ([(0, 0); MAX_VECTOR], 1);
    for axis in axes {
        for index in count..count * axis.size {
            bytes[index] = (bytes[index - count].0 + axis.from, index);
        }
        count *= axis.size;
    }
    bytes[..count].sort_unstable_by_key(|&(source, _)| source);
    let mut windows: Vec<Window> = Vec::new();
    for &(source, index) in &bytes[..count] {
        if windows.last().is_none_or(|window| source >= window.offset + width as isize) {
            windows.push(Window { picks: [u8::MAX; MAX_VECTOR], offset: source });
        }
        let window = windows.last_mut().expect("there is one by now");
        window.picks[index] = (source - window.offset) as u8;
    }
    windows
}
