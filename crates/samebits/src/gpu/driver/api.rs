//! The CUDA driver API and HIP's module API. They differ in little but their names, so one table
//! serves both. Libraries are loaded at run time, and nothing links to them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use libloading::Library;

use crate::error::bail;
use crate::{Error, ErrorKind, Result};

/// A context, a module, a function or a stream.
pub(super) type Handle = usize;
/// `CUresult` or `hipError_t`.
pub(super) type Status = c_int;

pub(super) struct Vendor {
    /// Which of each pair of names is its own.
    pub is_cuda: bool,
    /// What users must install.
    needs: &'static str,
    /// The names that its library may have.
    libraries: &'static [&'static str],
    /// The device attribute that counts multiprocessors.
    pub processors: c_int,
    pub image: &'static [u8],
    api: OnceLock<Result<Api>>,
}

#[cfg(feature = "cuda")]
pub(super) static CUDA: Vendor = Vendor {
    is_cuda: true,
    needs: "NVIDIA's driver",
    libraries: if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1"] },
    processors: 16,
    image: samebits_gpu::CUDA_IMAGE,
    api: OnceLock::new(),
};

#[cfg(feature = "hip")]
pub(super) static HIP: Vendor = Vendor {
    is_cuda: false,
    needs: "AMD's ROCm runtime",
    libraries: match cfg!(windows) {
        true => &["amdhip64_7.dll", "amdhip64_6.dll"],
        false => &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"],
    },
    processors: 63,
    image: samebits_gpu::HIP_IMAGE,
    api: OnceLock::new(),
};

macro_rules! functions {
    ($($field:ident: $cuda:literal | $hip:literal ($($type:ty),*);)+) => {
        pub(super) struct Api {
            $(pub $field: unsafe extern "C" fn($($type),*) -> Status,)+
            pub selection: Selection,
            library: Library,
        }

        impl Api {
            /// # Safety
            ///
            /// The library must be the vendor's.
            unsafe fn bind(library: Library, is_cuda: bool) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those in the vendors' headers.
                unsafe {
                    Ok(Self {
                        $($field: *library.get(if is_cuda { $cuda } else { $hip })?,)+
                        selection: Selection::bind(&library, is_cuda)?,
                        library,
                    })
                }
            }
        }
    };
}

functions! {
    init: "cuInit" | "hipInit" (c_uint);
    device_count: "cuDeviceGetCount" | "hipGetDeviceCount" (*mut c_int);
    device: "cuDeviceGet" | "hipDeviceGet" (*mut c_int, c_int);
    device_name: "cuDeviceGetName" | "hipDeviceGetName" (*mut c_char, c_int, c_int);
    attribute: "cuDeviceGetAttribute" | "hipDeviceGetAttribute" (*mut c_int, c_int, c_int);
    load_module: "cuModuleLoadData" | "hipModuleLoadData" (*mut Handle, *const u8);
    function: "cuModuleGetFunction" | "hipModuleGetFunction" (*mut Handle, Handle, *const c_char);
    global: "cuModuleGetGlobal_v2" | "hipModuleGetGlobal" (*mut u64, *mut usize, Handle, *const c_char);
    allocate: "cuMemAlloc_v2" | "hipMalloc" (*mut u64, usize);
    free: "cuMemFree_v2" | "hipFree" (u64);
    upload: "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync" (u64, *const u8, usize, Handle);
    download: "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync" (*mut u8, u64, usize, Handle);
    synchronize: "cuStreamSynchronize" | "hipStreamSynchronize" (Handle);
    launch: "cuLaunchKernel" | "hipModuleLaunchKernel" (
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *const *const u64, *const c_void
    );
}

/// How a thread says which device it means.
#[derive(Clone, Copy)]
pub(super) enum Selection {
    /// By the device's primary context, which PyTorch uses too.
    Context {
        retain: unsafe extern "C" fn(*mut Handle, c_int) -> Status,
        push: unsafe extern "C" fn(Handle) -> Status,
        pop: unsafe extern "C" fn(*mut Handle) -> Status,
    },
    Device {
        get: unsafe extern "C" fn(*mut c_int) -> Status,
        set: unsafe extern "C" fn(c_int) -> Status,
    },
}

impl Selection {
    unsafe fn bind(library: &Library, is_cuda: bool) -> Result<Self, libloading::Error> {
        // SAFETY: as for `Api::bind`.
        Ok(unsafe {
            match is_cuda {
                true => Self::Context {
                    retain: *library.get("cuDevicePrimaryCtxRetain")?,
                    push: *library.get("cuCtxPushCurrent_v2")?,
                    pop: *library.get("cuCtxPopCurrent_v2")?,
                },
                false => Self::Device {
                    get: *library.get("hipGetDevice")?,
                    set: *library.get("hipSetDevice")?,
                },
            }
        })
    }
}

impl Vendor {
    pub fn api(&self) -> Result<&Api> {
        self.api.get_or_init(|| self.load()).as_ref().map_err(Error::clone)
    }

    fn load(&self) -> Result<Api> {
        let Self { needs, libraries, is_cuda, .. } = *self;
        // SAFETY: these are the names of the vendor's library.
        let open = |name: &&str| unsafe { Library::new(*name) }.ok();
        let Some(library) =
            libraries.iter().find_map(already_loaded).or_else(|| libraries.iter().find_map(open))
        else {
            bail!(
                Device,
                "cannot load {}; expected {needs} to be installed",
                libraries.join(" or ")
            );
        };
        // SAFETY: as above.
        unsafe { Api::bind(library, is_cuda) }.or_else(|cause| {
            bail!(Device, "{needs} lacks a function ({cause}); expected a later version")
        })
    }
}

/// PyTorch brings its own HIP library, and its streams mean nothing to any other.
fn already_loaded(_name: &&str) -> Option<Library> {
    #[cfg(target_os = "linux")]
    // SAFETY: this runs no code of the library, which is there already.
    return unsafe {
        libloading::os::unix::Library::open(Some(*_name), libc::RTLD_NOW | libc::RTLD_NOLOAD)
    }
    .ok()
    .map(Library::from);
    #[cfg(not(target_os = "linux"))]
    None
}

impl Api {
    /// An error that says what the driver was `doing`, unless the status is success.
    pub fn check(&self, status: Status, doing: impl std::fmt::Display) -> Result<()> {
        const OUT_OF_MEMORY: Status = 2;
        if status == 0 {
            return Ok(());
        }
        let mut text: *const c_char = std::ptr::null();
        // SAFETY: the types are those in the headers, and the text is static.
        let reason = unsafe {
            type Cuda = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
            type Hip = unsafe extern "C" fn(Status) -> *const c_char;
            if let Ok(describe) = self.library.get::<Cuda>("cuGetErrorString") {
                describe(status, &raw mut text);
            } else if let Ok(describe) = self.library.get::<Hip>("hipGetErrorString") {
                text = describe(status);
            }
            // HIP keeps the last error until it is asked for, and PyTorch would take it as its own.
            if let Ok(forget) =
                self.library.get::<unsafe extern "C" fn() -> Status>("hipGetLastError")
            {
                forget();
            }
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        let kind = if status == OUT_OF_MEMORY { ErrorKind::Memory } else { ErrorKind::Device };
        Err(Error::new(
            kind,
            format_args!("cannot {doing}: {} ({status})", reason.to_string_lossy()),
        ))
    }
}
