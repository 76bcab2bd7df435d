//! A real GPU, of either vendor.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Mutex, PoisonError};
use std::{array, fmt, ptr};

use samebits_gpu::{Fault, IS_CHECKED, Launch};

use super::api::{Api, Handle, Selection, Status, Vendor};
use super::{Call, Driver, Stream};
use crate::error::{bail, ensure};
use crate::{Place, Result, Schedule};

struct Device {
    api: &'static Api,
    place: Place,
    number: c_int,
    /// The primary context, on CUDA.
    context: Handle,
    name: String,
    processors: u32,
    module: Handle,
    functions: Mutex<HashMap<&'static str, Handle>>,
    /// The address of the module's [`Fault`], in a debug build. It serves one launch at a time.
    fault: Mutex<u64>,
}

pub(super) fn open(
    vendor: &'static Vendor,
    place: Place,
    number: u16,
) -> Result<&'static dyn Driver> {
    static OPEN: Mutex<Vec<&Device>> = Mutex::new(Vec::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&device) = open.iter().find(|device| device.place == place) {
        return Ok(device);
    }
    let device = Box::leak(Box::new(Device::new(vendor, place, number.into())?));
    open.push(device);
    Ok(device)
}

impl Device {
    fn new(vendor: &'static Vendor, place: Place, number: c_int) -> Result<Self> {
        let api = vendor.api()?;
        let check = |status| api.check(status, format_args!("open {place}"));
        let (mut count, mut handle, mut processors, mut context) = (0, 0, 0, 0);
        let mut name = [0u8; 256];
        // SAFETY: each call writes only to the variable that it is given.
        unsafe {
            check((api.init)(0))?;
            check((api.device_count)(&raw mut count))?;
            ensure!(number < count, Device, "there is no {place}: the driver finds {count} GPUs");
            check((api.device)(&raw mut handle, number))?;
            check((api.device_name)(name.as_mut_ptr().cast(), 255, handle))?;
            check((api.attribute)(&raw mut processors, vendor.processors, handle))?;
            if let Selection::Context { retain, .. } = api.selection {
                check(retain(&raw mut context, handle))?;
            }
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        let (functions, fault) = Default::default();
        let processors = processors.max(1) as u32;
        let device =
            Self { api, place, number, context, name, processors, module: 0, functions, fault };

        let (mut module, mut fault, mut size) = (0, 0, 0);
        let supported = match vendor.is_cuda {
            true => "they need compute capability 7.5",
            false => "SAMEBITS_HIP_TARGETS lists the chips to build for",
        };
        let doing = format_args!("load the kernels for {} ({supported})", device.name);
        // SAFETY: the image is what the build script made for this vendor.
        let load = || unsafe { (api.load_module)(&raw mut module, vendor.image.as_ptr()) };
        device.call(doing, load)?;
        if IS_CHECKED {
            let symbol = Fault::SYMBOL.as_ptr();
            // SAFETY: the module is loaded, and the name ends in a zero.
            let find = || unsafe { (api.global)(&raw mut fault, &raw mut size, module, symbol) };
            device.call("find the record of faults", find)?;
        }
        Ok(Self { module, fault: Mutex::new(fault), ..device })
    }

    /// Makes a call with this device selected, and leaves the thread's own choice as it was.
    fn call(&self, doing: impl fmt::Display, call: impl FnOnce() -> Status) -> Result<()> {
        let check = |status| self.api.check(status, format_args!("{doing} on {}", self.place));
        // SAFETY: the context is retained for ever, and the other arguments are plain.
        unsafe {
            match self.api.selection {
                Selection::Context { push, pop, .. } => {
                    check(push(self.context))?;
                    let status = call();
                    check(pop(&mut 0)).and(check(status))
                }
                Selection::Device { get, set } => {
                    let mut before = 0;
                    check(get(&raw mut before))?;
                    check(set(self.number))?;
                    let status = call();
                    check(set(before)).and(check(status))
                }
            }
        }
    }

    fn function(&self, name: &'static str) -> Result<Handle> {
        let mut functions = self.functions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&function) = functions.get(name) {
            return Ok(function);
        }
        let (mut function, symbol) = (0, CString::new(name).unwrap_or_default());
        // SAFETY: the module is loaded, and the name ends in a zero.
        let find =
            || unsafe { (self.api.function)(&raw mut function, self.module, symbol.as_ptr()) };
        self.call(format_args!("find kernel {name}"), find)?;
        functions.insert(name, function);
        Ok(function)
    }

    /// Waits for a launch, and turns a fault that it left into an error.
    fn take_fault(&self, stream: Stream, kernel: &str, address: u64) -> Result<()> {
        let mut record = [0; size_of::<Fault>()];
        // SAFETY: the module holds a `Fault` at this address.
        unsafe { self.download(stream, address, &mut record) }?;
        let (line, file) = record.split_at(size_of_val(&Fault::NONE.line));
        let line: u32 = bytemuck::pod_read_unaligned(line);
        if line == 0 {
            return Ok(());
        }
        // SAFETY: as above.
        unsafe { self.upload(stream, &[0; size_of::<Fault>()], address) }?;
        self.synchronize(stream)?;
        let file = String::from_utf8_lossy(file);
        let file = file.trim_end_matches('\0');
        bail!(Device, "kernel {kernel} failed on {} at {file}:{line}", self.place)
    }
}

impl Driver for Device {
    fn name(&self) -> &str {
        &self.name
    }

    fn processors(&self, _: Schedule) -> u32 {
        self.processors
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: it writes only to `address`.
        let allocate = || unsafe { (self.api.allocate)(&raw mut address, bytes) };
        self.call(format_args!("allocate {bytes} bytes"), allocate).map(|()| address)
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // Work that is queued may still use it. Only a device that is lost already can fail here.
        // SAFETY: as the caller promises.
        let free = || unsafe { (self.api.free)(address) };
        let _ = self.synchronize(0).and_then(|()| self.call("free memory", free));
    }

    unsafe fn upload(&self, stream: Stream, source: &[u8], target: u64) -> Result<()> {
        // SAFETY: as the caller promises.
        let copy = || unsafe { (self.api.upload)(target, source.as_ptr(), source.len(), stream) };
        self.call("copy from the host", copy)
    }

    unsafe fn download(&self, stream: Stream, source: u64, target: &mut [u8]) -> Result<()> {
        // SAFETY: as the caller promises. Waiting keeps the target borrowed for long enough.
        let copy =
            || unsafe { (self.api.download)(target.as_mut_ptr(), source, target.len(), stream) };
        self.call("copy to the host", copy).and_then(|()| self.synchronize(stream))
    }

    unsafe fn launch(&self, stream: Stream, call: &Call) -> Result<()> {
        let (function, grid) = (self.function(call.name)?, call.grid);
        // NVIDIA's kernels have one argument, which starts at the first word. AMD's have one per word.
        let arguments: [_; Launch::<()>::WORDS] =
            array::from_fn(|word| call.words.wrapping_add(word));
        let fault = IS_CHECKED.then(|| self.fault.lock().unwrap_or_else(PoisonError::into_inner));
        // SAFETY: as the caller promises. The driver copies the arguments before it returns.
        self.call(format_args!("launch kernel {}", call.name), || unsafe {
            let (blocks, threads, arguments) = (grid.blocks, grid.threads, arguments.as_ptr());
            (self.api.launch)(
                function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                grid.shared,
                stream,
                arguments,
                ptr::null(),
            )
        })?;
        fault.map_or(Ok(()), |address| self.take_fault(stream, call.name, *address))
    }

    fn synchronize(&self, stream: Stream) -> Result<()> {
        // SAFETY: the stream is the default one, or one that a runtime vouches for.
        self.call("finish the work", || unsafe { (self.api.synchronize)(stream) })
    }
}
