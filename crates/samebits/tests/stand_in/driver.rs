//! A stand-in for both vendors' libraries, so that the code that calls them runs without a GPU.
//!
//! It has two devices, holds callers to the documented rules of each API, and runs the kernel that
//! is named in the simulator. If `TRANSLATED_PTX` names a library that was built from the output of
//! `scripts/ptx_to_c.py`, the kernel is taken from that, which checks the device code too.

#![allow(unsafe_code, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::sync::{LazyLock, Mutex};
use std::{array, ptr};

use libloading::Library;
use samebits::Schedule;
use samebits_gpu::kernels::{NAMES, run_named};
use samebits_gpu::{Fault, Grid, Launch, Thread};

const INVALID: c_int = 1;
const NO_CONTEXT: c_int = 201;
const NOT_FOUND: c_int = 500;
const LAUNCH_FAILED: c_int = 719;

thread_local! {
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static HIP_DEVICE: Cell<c_int> = const { Cell::new(0) };
}

/// The size and the device of each allocation, by address.
static MEMORY: Mutex<BTreeMap<u64, (usize, c_int)>> = Mutex::new(BTreeMap::new());

fn is_within(device: c_int, address: u64, bytes: usize) -> bool {
    let memory = MEMORY.lock().unwrap();
    let before = memory.range(..=address).next_back();
    before.is_some_and(|(start, &(size, on))| {
        on == device && address + bytes as u64 <= start + size as u64
    })
}

fn allocate(device: c_int, bytes: usize) -> u64 {
    let address =
        unsafe { alloc::alloc_zeroed(Layout::from_size_align(bytes, 256).unwrap()) } as u64;
    MEMORY.lock().unwrap().insert(address, (bytes, device));
    address
}

static TRANSLATED: LazyLock<Option<Library>> = LazyLock::new(|| {
    std::env::var_os("TRANSLATED_PTX").map(|path| unsafe { Library::new(path) }.unwrap())
});

type Translated = extern "C-unwind" fn(&Special, *const u8);

/// What translated code knows of its thread.
#[repr(C)]
struct Special<'a>(u32, u32, &'a Thread, extern "C-unwind" fn(&Thread, u32, u32, u32) -> u32);

#[allow(improper_ctypes_definitions, reason = "C only hands the thread back")]
extern "C-unwind" fn meet(thread: &Thread, kind: u32, value: u32, lane: u32) -> u32 {
    match kind {
        0 => {
            thread.barrier();
            0
        }
        1 => thread.shuffle(value, lane),
        _ => thread.ballot(value != 0) as u32,
    }
}

/// A module is the address of its fault record, and a function is a module and a kernel.
type Function = (u64, &'static str);

unsafe fn launch(
    function: &Function,
    size: [u32; 7],
    words: [u64; Launch::<()>::WORDS],
    warp: u32,
) -> c_int {
    let (&(fault, name), launch) = (function, words.as_ptr().cast::<u8>());
    let grid = unsafe { launch.cast::<Grid>().read() };
    if size != [grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared] {
        return INVALID;
    }
    // The kernel that this variable names fails once, as it would in a debug build.
    static HAS_FAILED: Mutex<bool> = Mutex::new(false);
    if std::env::var("FAILING_KERNEL").is_ok_and(|failing| failing == name)
        && !std::mem::replace(&mut *HAS_FAILED.lock().unwrap(), true)
    {
        let file = array::from_fn(|at| *b"src/faulty.rs".get(at).unwrap_or(&0));
        unsafe { (fault as *mut Fault).write(Fault { line: 42, file }) };
        return 0;
    }
    let translated =
        TRANSLATED.as_ref().map(|library| unsafe { *library.get::<Translated>(name).unwrap() });
    let run = |thread: Thread| match translated {
        Some(kernel) => kernel(&Special(thread.index, thread.block, &thread, meet), launch),
        None => assert!(unsafe { run_named(name, launch, thread) }),
    };
    samebits::simulate(grid, Schedule::new(warp, 0).unwrap(), &run).map_or(LAUNCH_FAILED, |()| 0)
}

/// Exports a function under both vendors' names. If it names a `device`, one must be selected.
macro_rules! both {
    ($($cuda:ident $hip:ident ($($argument:ident: $type:ty),*) $(on $device:ident)? $body:block)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $cuda($($argument: $type),*) -> c_int {
            $(let Some($device) = CONTEXTS.with_borrow(|stack| Some(*stack.last()? as c_int - 1)) else {
                return NO_CONTEXT;
            };)?
            #[allow(unused_unsafe)]
            unsafe { $body }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $hip($($argument: $type),*) -> c_int {
            $(let $device = HIP_DEVICE.get();)?
            #[allow(unused_unsafe)]
            unsafe { $body }
        }
    )+};
}

fn set<T>(target: &mut T, value: T) -> c_int {
    *target = value;
    0
}

both! {
    cuInit hipInit(flags: u32) { if flags == 0 { 0 } else { INVALID } }
    cuDeviceGetCount hipGetDeviceCount(count: &mut c_int) { set(count, 2) }
    cuDeviceGet hipDeviceGet(device: &mut c_int, number: c_int) { set(device, number) }
    cuDeviceGetName hipDeviceGetName(name: &mut [u8; 9], _room: c_int, _device: c_int) { set(name, *b"stand-in\0") }
    cuDeviceGetAttribute hipDeviceGetAttribute(value: &mut c_int, _which: c_int, _device: c_int) { set(value, 3) }
    cuModuleLoadData hipModuleLoadData(module: &mut u64, image: &[u8; 24]) on device {
        let is_known = image == b"__CLANG_OFFLOAD_BUNDLE__" || image.starts_with(b"//");
        if is_known { set(module, allocate(device, size_of::<Fault>())) } else { INVALID }
    }
    cuModuleGetFunction hipModuleGetFunction(function: &mut &Function, module: u64, name: *const c_char) on _device {
        let known = NAMES.iter().find(|known| known.as_bytes() == CStr::from_ptr(name).to_bytes());
        known.map_or(NOT_FOUND, |&name| set(function, Box::leak(Box::new((module, name)))))
    }
    cuModuleGetGlobal_v2 hipModuleGetGlobal(address: &mut u64, _size: usize, module: u64, name: *const c_char) on _device {
        if CStr::from_ptr(name) == Fault::SYMBOL { set(address, module) } else { NOT_FOUND }
    }
    cuMemAlloc_v2 hipMalloc(address: &mut u64, bytes: usize) on device {
        if bytes == 0 { INVALID } else { set(address, allocate(device, bytes)) }
    }
    cuMemFree_v2 hipFree(address: u64) on _device {
        let Some((bytes, _)) = MEMORY.lock().unwrap().remove(&address) else { return INVALID };
        alloc::dealloc(address as *mut u8, Layout::from_size_align(bytes, 256).unwrap());
        0
    }
    cuMemcpyHtoDAsync_v2 hipMemcpyHtoDAsync(to: u64, from: *const u8, bytes: usize, _stream: usize) on device {
        is_within(device, to, bytes).then(|| ptr::copy(from, to as *mut u8, bytes)).map_or(INVALID, |()| 0)
    }
    cuMemcpyDtoHAsync_v2 hipMemcpyDtoHAsync(to: *mut u8, from: u64, bytes: usize, _stream: usize) on device {
        is_within(device, from, bytes).then(|| ptr::copy(from as *const u8, to, bytes)).map_or(INVALID, |()| 0)
    }
    cuStreamSynchronize hipStreamSynchronize(_stream: usize) on _device { 0 }
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: &mut usize, device: c_int) -> c_int {
    set(context, device as usize + 1)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: usize) -> c_int {
    CONTEXTS.with_borrow_mut(|stack| stack.push(context));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: &mut usize) -> c_int {
    CONTEXTS.with_borrow_mut(Vec::pop).map_or(NO_CONTEXT, |popped| set(context, popped))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevice(device: &mut c_int) -> c_int {
    set(device, HIP_DEVICE.get())
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: c_int) -> c_int {
    HIP_DEVICE.set(device);
    0
}

macro_rules! launcher {
    ($name:ident, $warp:literal, $arguments:ident => $words:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            function: &Function,
            a: u32,
            b: u32,
            c: u32,
            d: u32,
            e: u32,
            f: u32,
            shared: u32,
            _stream: usize,
            $arguments: *const *const u64,
            _extra: usize,
        ) -> c_int {
            unsafe { launch(function, [a, b, c, d, e, f, shared], $words, $warp) }
        }
    };
}

launcher!(cuLaunchKernel, 32, arguments => arguments.read().cast::<[u64; _]>().read());
launcher!(hipModuleLaunchKernel, 64, arguments => array::from_fn(|word| arguments.add(word).read().read()));
