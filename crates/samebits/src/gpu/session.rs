//! One op's use of a device: its stream, its temporaries, its launches and its transfers.

use std::cell::RefCell;
use std::mem::MaybeUninit;

use samebits_gpu::kernels::Kernel;
use samebits_gpu::{Buffer, Grid, Plain};

use super::driver::{self, Call, Driver, Stream};
use super::{DeviceMemory, Launch, Operand, memory, note};
use crate::error::ensure;
use crate::tensor::Region;
use crate::{Context, DType, Place, Result, Shape, Tensor};

/// Waits until a device has done all that ops have queued for it. Ops return as soon as their work is
/// queued, and whatever reads a result waits by itself, so this is needed only for timing.
pub fn synchronize(place: Place) -> Result<()> {
    Context::enter("synchronize", place, |cx| match place {
        Place::Cpu => Ok(()),
        _ => Gpu::run(cx, Gpu::synchronize),
    })
}

/// What a GPU calls itself; or why it cannot be used.
pub fn device_name(place: Place) -> Result<&'static str> {
    Ok(driver::open(place)?.name())
}

pub(crate) struct Gpu {
    pub cx: Context,
    /// How teams are launched.
    pub launch: Launch,
    driver: &'static dyn Driver,
    stream: Stream,
    /// They live until the op has queued all its work, so no operand can outlive its memory.
    temporaries: RefCell<Vec<Tensor>>,
    /// Temporaries that stand in for outputs, each with its output.
    pub(super) staged: RefCell<Vec<[Operand; 2]>>,
}

impl Gpu {
    /// Runs `work` on the context's place, which is not the CPU.
    pub fn run<R>(cx: &Context, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let (place, settings) = (cx.place(), cx.gpu());
        let mut gpu = Self {
            cx: *cx,
            launch: settings.launch.unwrap_or(Launch::ALL[0]),
            driver: driver::open(place)?,
            stream: settings.runtime.map_or(Ok(0), |runtime| runtime.stream(place))?,
            temporaries: RefCell::default(),
            staged: RefCell::default(),
        };
        let result = work(&mut gpu)?;
        gpu.staged.take().iter().try_for_each(|[from, to]| gpu.copy(from, to))?;
        Ok(result)
    }

    /// Memory for a tensor on the context's place.
    pub fn allocate(cx: &Context, dtype: DType, shape: &Shape) -> Result<Box<dyn DeviceMemory>> {
        let bytes = shape.elements().saturating_mul(dtype.size());
        let memory = match cx.gpu().runtime {
            _ if cx.gpu().is_guarded => super::tune::guarded(cx, bytes)?,
            Some(runtime) => runtime.allocate(cx.place(), dtype, shape)?,
            None => memory::allocate(cx.place(), bytes)?,
        };
        let address = memory.address();
        ensure!(
            bytes == 0 || address != 0 && address.is_multiple_of(16),
            Memory,
            "the allocator gave memory at {address:#x}; expected {bytes} bytes, aligned to 16"
        );
        Ok(memory)
    }

    pub fn processors(&self) -> u64 {
        self.driver.processors(self.cx.gpu().schedule).into()
    }

    /// A temporary in row-major order, which holds anything.
    pub fn scratch(&self, dtype: DType, shape: &[usize]) -> Result<Operand> {
        let tensor = Tensor::scratch(&self.cx, dtype, Shape::new(shape)?)?;
        let operand = Operand::from(&tensor.view());
        self.temporaries.borrow_mut().push(tensor);
        Ok(operand)
    }

    /// So many temporary words.
    pub fn words(&self, count: u64) -> Result<Buffer<u64>> {
        Ok(self.scratch(DType::U64, &[count as usize])?.buffer())
    }

    /// Has `work` queue kernels that update a record, which starts as `blank`, and waits for it.
    pub fn record<const N: usize>(
        &self,
        blank: [u64; N],
        work: impl FnOnce(Buffer<u64>) -> Result<()>,
    ) -> Result<[u64; N]> {
        let (record, mut found) = (self.scratch(DType::U64, &[N])?, [0; N]);
        // SAFETY: the record is as long as `blank`, and the download waits whatever `work` gives.
        unsafe {
            self.driver.upload(self.stream, bytemuck::cast_slice(&blank), record.region.address)
        }?;
        let queued = work(record.buffer());
        let waited = self.download(record.region, 0, bytemuck::cast_slice_mut(&mut found));
        queued.and(waited).map(|()| found)
    }

    /// The address of so many `bytes` from `start` in `region`, unless there are none.
    fn within(&self, region: Region, start: usize, bytes: usize) -> Option<u64> {
        assert!(bytes == 0 || region.place == self.cx.place() && start + bytes <= region.bytes);
        (bytes > 0).then_some(region.address + start as u64)
    }

    /// Copies `source` to byte `start` of `target`.
    pub fn upload(&self, source: &[u8], target: Region, start: usize) -> Result<()> {
        let Some(address) = self.within(target, start, source.len()) else { return Ok(()) };
        // SAFETY: the bytes lie within a region of this device, and the copy is waited for.
        unsafe { self.driver.upload(self.stream, source, address) }?;
        self.driver.synchronize(self.stream)
    }

    /// Waits for the work so far, and fills `target` from byte `start` of `source`.
    pub fn download(&self, source: Region, start: usize, target: &mut [u8]) -> Result<()> {
        let Some(address) = self.within(source, start, target.len()) else { return Ok(()) };
        // SAFETY: as for `upload`.
        unsafe { self.driver.download(self.stream, address, target) }
    }

    pub fn synchronize(&mut self) -> Result<()> {
        self.driver.synchronize(self.stream)
    }

    /// Queues a kernel.
    pub fn launch<P: Copy>(&self, kernel: &Kernel<P>, grid: Grid, parameters: P) -> Result<()> {
        const WORDS: usize = samebits_gpu::Launch::<()>::WORDS;
        const { assert!(size_of::<samebits_gpu::Launch<P>>() <= 8 * WORDS && align_of::<P>() <= 8) };
        note(kernel.name);
        let mut words = MaybeUninit::<[u64; WORDS]>::zeroed();
        // SAFETY: the launch fits, as asserted.
        unsafe {
            words
                .as_mut_ptr()
                .cast::<samebits_gpu::Launch<P>>()
                .write(samebits_gpu::Launch { grid, parameters })
        };
        let (run, schedule) = (&|thread| (kernel.run)(&parameters, thread), self.cx.gpu().schedule);
        let call = Call { name: kernel.name, grid, words: words.as_ptr().cast(), run, schedule };
        // SAFETY: the table of kernels pairs each name with the type of its parameters.
        unsafe { self.driver.launch(self.stream, &call) }
    }
}

impl Operand {
    pub fn buffer<T: Plain>(&self) -> Buffer<T> {
        // SAFETY: an operand is a view that the op borrows, or one of its temporaries. Each stays
        // allocated until the op's stream has passed the work that is queued now.
        unsafe { Buffer::new(self.region.address, self.region.bytes as u64) }
    }
}
