//! Moving elements without looking at them.

use fearless_simd::prelude::*;

use super::axes::{Block, Run};

use crate::Context;
use crate::cpu::simd::{Backend, dispatch, prefetch};

/// Copies bytes past the caches. The caller must [`fence`](crate::cpu::simd::fence) afterwards.
pub(super) fn stream_copy(cx: &Context, from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn whole_lines<S: Backend>(simd: S, from: &[u8], to: &mut [u8]) {
        for (from, to) in from.chunks_exact(S::u8s::LEN).zip(to.chunks_exact_mut(S::u8s::LEN)) {
            S::stream(S::u8s::from_slice(simd, from), to);
        }
    }
    let head = to.as_ptr().align_offset(64).min(to.len());
    let tail = to.len() - (to.len() - head) % 64;
    to[..head].copy_from_slice(&from[..head]);
    dispatch!(cx, simd => whole_lines(simd, &from[head..tail], &mut to[head..tail]));
    to[tail..].copy_from_slice(&from[tail..]);
}

/// Evaluates `$body` with `$size` as a constant equal to the size of `$dtype`.
macro_rules! with_size {
    ($dtype:expr, $size:ident => $body:expr) => {
        with_size!($dtype, $size => $body; 1 2 4 8 16)
    };
    ($dtype:expr, $size:ident => $body:expr; $($bytes:literal)+) => {
        match $dtype.size() {
            $($bytes => {
                const $size: usize = $bytes;
                $body
            })+
            size => unreachable!("no dtype has {size} bytes"),
        }
    };
}

pub(super) use with_size;

/// Copies the elements of `block` from `memory` into `to`, line after line.
pub(super) fn gather(cx: &Context, memory: &[u8], block: &Block, to: &mut [u8]) {
    with_size!(block.dtype, SIZE => {
        dispatch!(cx, _ => gather_sized::<SIZE>(memory.as_chunks().0, block, to.as_chunks_mut().0));
    });
}

#[inline(always)]
fn gather_sized<const SIZE: usize>(memory: &[[u8; SIZE]], block: &Block, to: &mut [[u8; SIZE]]) {
    // Hardware prefetchers do not follow short runs that lie far apart.
    const LINES_AHEAD: usize = 8;
    let far = block.even().map(|(_, stride)| stride).filter(|&stride| stride * SIZE >= 512);
    block.for_each_run(
        #[inline(always)]
        |Run { offset, stride, position, length }| {
            let to = &mut to[position..position + length];
            if let Some(far) = far.filter(|_| length * SIZE <= 2048) {
                let next = memory.as_ptr().wrapping_add(offset + LINES_AHEAD * far).cast::<u8>();
                (0..length * SIZE).step_by(64).for_each(|byte| prefetch(next.wrapping_add(byte)));
            }
            match stride {
                0 => to.fill(memory[offset]),
                1 if length >= 8 => to.copy_from_slice(&memory[offset..offset + length]),
                // With the stride as a constant, the compiler makes this a loop of shuffles.
                2 if length >= 8 => {
                    let (pairs, last) = memory[offset..offset + 2 * length - 1].as_chunks::<2>();
                    to.iter_mut().zip(pairs).for_each(|(to, pair)| *to = pair[0]);
                    to[length - 1] = last[0];
                }
                -1 => to
                    .iter_mut()
                    .zip(memory[offset + 1 - length..=offset].iter().rev())
                    .for_each(|(to, from)| *to = *from),
                _ => {
                    for (index, element) in to.iter_mut().enumerate() {
                        *element = memory[offset.wrapping_add_signed(index as isize * stride)];
                    }
                }
            }
        },
    );
}

/// Copies `length` bytes of each of `lines`, which lie `stride` bytes apart in `memory`, into `to`.
pub(super) fn pick_lines(
    memory: &[u8],
    stride: usize,
    length: usize,
    lines: &[usize],
    to: &mut [u8],
) {
    #[inline(always)]
    fn copy(memory: &[u8], stride: usize, length: usize, lines: &[usize], to: &mut [u8]) {
        const LINES_AHEAD: usize = 16;
        for (index, (&line, to)) in lines.iter().zip(to.chunks_exact_mut(length)).enumerate() {
            if let Some(&later) = lines.get(index + LINES_AHEAD) {
                let start = memory.as_ptr().wrapping_add(later * stride);
                (0..length.min(1024))
                    .step_by(64)
                    .for_each(|byte| prefetch(start.wrapping_add(byte)));
            }
            to.copy_from_slice(&memory[line * stride..][..length]);
        }
    }
    // A constant length is a move, and any other a call.
    match length {
        4 => copy(memory, stride, 4, lines, to),
        8 => copy(memory, stride, 8, lines, to),
        _ => copy(memory, stride, length, lines, to),
    }
}
