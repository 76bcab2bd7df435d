//! The digest of a tensor's elements.

use core::sync::atomic::Ordering::Relaxed;

use samebits_math::fingerprint::{Digest, Normaliser, key};

use crate::share::Share;
use crate::team::reduce_block;
use crate::{Axes, Buffer, Line, Thread};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fingerprint {
    /// In row-major order.
    pub axes: Axes<1>,
    /// With a stride of 1.
    pub input: Line,
    pub count: u64,
    /// How many aligned pieces of 16 bytes it begins with, if it is contiguous.
    pub pieces: u64,
    pub normaliser: Normaliser,
    /// Two zeros, which become the digest.
    pub record: Buffer<u64>,
}

pub(super) fn digest(job: &Fingerprint, thread: Thread) {
    let (input, share, mut digest) = (&job.input, Share::of_grid(thread), Digest::default());
    let mut add = |position, word| digest = digest.plus(job.normaliser.apply(word), key(position));
    let fetch = |piece| input.buffer.read_wide(input.first_byte() + 16 * piece);
    share.pipeline(job.pieces, 4, fetch, |piece, bytes| {
        add(2 * piece, bytes.halves()[0]);
        add(2 * piece + 1, bytes.halves()[1]);
    });

    let (shift, done) = (input.shift(), 2 * job.pieces);
    share.each((job.count << shift).div_ceil(8) - done, |rest| {
        let (first_byte, mut word) = (8 * (done + rest), 0);
        let (mut position, mut filled) = (first_byte >> shift, 0);
        while filled < 64 && position < job.count {
            let bits = input.bits(job.axes.offsets(position)[0]);
            // An element of 16 bytes makes two words.
            word |= ((bits >> (8 * (first_byte & ((1 << shift) - 1)))) as u64) << filled;
            (position, filled) = (position + 1, filled + (8 << shift));
        }
        add(done + rest, word);
    });

    let Digest(left, right) = reduce_block(thread, digest, Digest::merge);
    if thread.index == 0 {
        job.record.atomic(0).fetch_add(left, Relaxed);
        job.record.atomic(1).fetch_add(right, Relaxed);
    }
}
