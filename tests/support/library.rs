//! The built library, called as a compiled program calls it. Addresses are plain numbers, so that
//! cases can pass bad ones.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub type Handle = usize;
pub const NULL: Handle = 0;

/// Anything that a kernel takes by value; a pointer is a `usize`.
pub trait Argument {}
impl<T: Copy> Argument for T {}

macro_rules! exports {
    ($($method:ident = $symbol:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Mgpu {
            library: libloading::Library,
            $($method: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        #[allow(clippy::too_many_arguments)]
        impl Mgpu {
            pub fn open(path: &Path) -> Self {
                // SAFETY: the library is ours, and the types are those of mgpu.h.
                unsafe {
                    let library = libloading::Library::new(path).unwrap();
                    Self { $($method: *library.get(stringify!($symbol)).unwrap(),)* library }
                }
            }

            $(#[inline]
            pub fn $method(&self, $($argument: $type),*) $(-> $result)? {
                // SAFETY: a case passes valid arguments, or ones that it expects to be refused.
                unsafe { (self.$method)($($argument),*) }
            })*
        }
    };
}

exports! {
    set_default_device = mgpuSetDefaultDevice(index: i32);
    load_raw = mgpuModuleLoad(data: usize, size: usize) -> Handle;
    load_jit = mgpuModuleLoadJIT(data: usize, level: i32, third: usize) -> Handle;
    unload = mgpuModuleUnload(module: Handle);
    function_raw = mgpuModuleGetFunction(module: Handle, name: *const c_char) -> Handle;
    launch_raw = mgpuLaunchKernel(
        function: Handle, gx: isize, gy: isize, gz: isize, bx: isize, by: isize, bz: isize,
        smem: i64, stream: Handle, params: *const usize, extra: usize, count: usize);
    launch_cluster = mgpuLaunchClusterKernel(
        function: Handle, cx: isize, cy: isize, cz: isize, gx: isize, gy: isize, gz: isize,
        bx: isize, by: isize, bz: isize, smem: i32, stream: Handle, params: *const usize, extra: usize);
    launch_cooperative = mgpuLaunchKernelCooperative(
        function: Handle, gx: isize, gy: isize, gz: isize, cx: isize, cy: isize, cz: isize,
        bx: isize, by: isize, bz: isize, smem: i32, stream: Handle, params: *const usize, extra: usize);
    stream = mgpuStreamCreate() -> Handle;
    sync = mgpuStreamSynchronize(stream: Handle);
    destroy_stream = mgpuStreamDestroy(stream: Handle);
    wait_event = mgpuStreamWaitEvent(stream: Handle, event: Handle);
    event = mgpuEventCreate() -> Handle;
    record = mgpuEventRecord(event: Handle, stream: Handle);
    sync_event = mgpuEventSynchronize(event: Handle);
    destroy_event = mgpuEventDestroy(event: Handle);
    alloc = mgpuMemAlloc(bytes: usize, stream: Handle, shared: u32) -> usize;
    free = mgpuMemFree(address: usize, stream: Handle);
    copy = mgpuMemcpy(to: usize, from: usize, bytes: usize, stream: Handle);
    fill32 = mgpuMemset32(to: usize, value: u32, count: usize, stream: Handle);
    fill16 = mgpuMemset16(to: usize, value: u32, count: usize, stream: Handle);
    register = mgpuMemHostRegister(address: usize, bytes: usize);
    unregister = mgpuMemHostUnregister(address: usize);
    register_memref = mgpuMemHostRegisterMemRef(rank: i64, descriptor: *const isize, element: i64);
    unregister_memref = mgpuMemHostUnregisterMemRef(rank: i64, descriptor: *const isize, element: i64);
}

impl Mgpu {
    pub fn get() -> &'static Self {
        static LIBRARY: OnceLock<Mgpu> = OnceLock::new();
        LIBRARY.get_or_init(|| Self::open(&Self::path()))
    }

    /// `MGPU_LIBRARY`, or the one that cargo built beside this executable.
    pub fn path() -> PathBuf {
        let beside = || std::env::current_exe().unwrap().with_file_name("libmgpu_oneapi.so");
        std::env::var_os("MGPU_LIBRARY").map_or_else(beside, PathBuf::from)
    }

    /// Any other export.
    ///
    /// # Safety
    /// `Function` is its type.
    pub unsafe fn symbol<Function: Copy>(&self, name: &str) -> Function {
        // SAFETY: the caller's promise.
        *unsafe { self.library.get(name) }.unwrap()
    }

    pub fn load(&self, module: &[u8]) -> Handle {
        self.load_raw(module.as_ptr() as usize, module.len())
    }

    pub fn function(&self, module: Handle, name: &str) -> Handle {
        self.function_raw(module, CString::new(name).unwrap().as_ptr())
    }

    /// Launches `blocks` work-groups of one thread.
    pub fn launch(
        &self,
        function: Handle,
        blocks: usize,
        stream: Handle,
        arguments: &[&dyn Argument],
    ) {
        self.launch_shaped(function, [blocks as isize, 1, 1], [1; 3], 0, stream, arguments);
    }

    pub fn launch_shaped(
        &self,
        function: Handle,
        [gx, gy, gz]: [isize; 3],
        [bx, by, bz]: [isize; 3],
        smem: i32,
        stream: Handle,
        arguments: &[&dyn Argument],
    ) {
        let params: Vec<_> = arguments.iter().map(|&it| std::ptr::from_ref(it).addr()).collect();
        // The compiler writes only the low half of this stack slot.
        let smem = 0x55e7_0000_0000 | i64::from(smem as u32);
        self.launch_raw(
            function,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            smem,
            stream,
            params.as_ptr(),
            0,
            params.len(),
        );
    }

    /// A new device block that holds `values`.
    pub fn upload<T: Copy>(&self, values: &[T], stream: Handle) -> usize {
        let block = self.alloc(size_of_val(values), stream, 0);
        self.copy(block, values.as_ptr() as usize, size_of_val(values), stream);
        block
    }

    /// Copies `count` values out, in the order of `stream`.
    pub fn download<T: Copy + Default>(&self, from: usize, count: usize, stream: Handle) -> Vec<T> {
        let mut values = vec![T::default(); count];
        self.copy(values.as_mut_ptr() as usize, from, size_of_val(&values[..]), stream);
        values
    }
}
