//! A thin Level Zero client that checks nothing, so that a test can break any rule.

use std::ffi::{CStr, c_void};
use std::process::Command;
use std::ptr::{self, null_mut};

use level_zero_sys::*;

/// Calls an entry point, and gives its result.
macro_rules! try_ze {
    ($gpu:expr, $function:ident($($argument:expr),*)) => {{
        // SAFETY: the driver under test ends the process before a misuse can do harm.
        unsafe { $gpu.loader.$function($($argument),*) }
    }};
}

macro_rules! ze {
    ($($call:tt)*) => { assert_eq!(try_ze!($($call)*), ZE_RESULT_SUCCESS) };
}

/// Calls an entry point whose last argument receives a new object.
macro_rules! create {
    ($gpu:expr, $function:ident($($argument:expr),*)) => {{
        let mut object = std::ptr::null_mut();
        ze!($gpu, $function($($argument,)* &mut object));
        object
    }};
}

/// A structure with its type, the given fields, and zeros.
macro_rules! typed {
    ($name:ident, $stype:ident $(, $field:ident: $value:expr)*) => {
        $name { $($field: $value,)* ..$name { stype: $stype, ..Default::default() } }
    };
}

pub type Pointer = *mut c_void;

pub struct Gpu {
    pub loader: Loader,
    pub context: ze_context_handle_t,
    pub devices: [ze_device_handle_t; 2],
    pub list: ze_command_list_handle_t,
}

// SAFETY: handles are only numbers. The rules for threads are among those that tests break.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn open() -> Self {
        // SAFETY: this is the real loader.
        let loader = unsafe { Loader::new(LOADER_FILE) }.unwrap();
        let mut gpu =
            Self { loader, context: null_mut(), devices: [null_mut(); 2], list: null_mut() };
        ze!(gpu, zeInit(ZE_INIT_FLAG_GPU_ONLY));
        let driver = create!(gpu, zeDriverGet(&mut 1));
        ze!(gpu, zeDeviceGet(driver, &mut 2, gpu.devices.as_mut_ptr()));
        let description = typed!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        gpu.context = create!(gpu, zeContextCreate(driver, &description));
        gpu.list = gpu.new_list();
        gpu
    }

    pub fn new_list(&self) -> ze_command_list_handle_t {
        self.list_on(0)
    }

    pub fn list_on(&self, device: usize) -> ze_command_list_handle_t {
        let description = typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: 1, flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
        create!(
            self,
            zeCommandListCreateImmediate(self.context, self.devices[device], &description)
        )
    }

    pub fn event(&self) -> ze_event_handle_t {
        let pool = typed!(ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            count: 1, flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
        let pool = create!(self, zeEventPoolCreate(self.context, &pool, 0, null_mut()));
        let event =
            typed!(ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC, signal: ZE_EVENT_SCOPE_FLAG_HOST);
        create!(self, zeEventCreate(pool, &event))
    }

    /// An event behind everything in the list.
    pub fn mark(&self) -> ze_event_handle_t {
        let event = self.event();
        ze!(self, zeCommandListAppendSignalEvent(self.list, event));
        event
    }

    pub fn on_device(&self, index: usize) -> Pointer {
        let description =
            typed!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        create!(self, zeMemAllocDevice(self.context, &description, 64, 64, self.devices[index]))
    }

    pub fn on_host(&self) -> Pointer {
        let description = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        create!(self, zeMemAllocHost(self.context, &description, 64, 64))
    }

    pub fn map(&self, page: Pointer, flags: ze_host_mem_alloc_flags_t) -> ze_result_t {
        let pages = typed!(ze_external_memmap_sysmem_ext_desc_t,
            ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC, pSystemMemory: page, size: 4096);
        let description = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
            pNext: ptr::from_ref(&pages).cast(), flags: flags);
        try_ze!(self, zeMemAllocHost(self.context, &description, 4096, 0, &mut null_mut()))
    }

    pub fn load(&self, format: ze_module_format_t, bytes: &[u8]) -> ze_module_handle_t {
        let description = typed!(ze_module_desc_t, ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: format, inputSize: bytes.len(), pInputModule: bytes.as_ptr());
        let (device, mut module) = (self.devices[0], null_mut());
        ze!(self, zeModuleCreate(self.context, device, &description, &mut module, null_mut()));
        module
    }

    pub fn module(&self) -> ze_module_handle_t {
        let compiled = Command::new("clang-22")
            .args(["--target=spirv64", "-cl-std=CL2.0", "-O1", "-c", "-o-", "-mllvm"])
            .arg("--spirv-ext=+SPV_EXT_relaxed_printf_string_address_space")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/planted_faults/kernels.cl"))
            .output()
            .unwrap();
        assert!(compiled.status.success(), "{compiled:?}");
        self.load(ZE_MODULE_FORMAT_IL_SPIRV, &compiled.stdout)
    }

    pub fn kernel(&self, module: ze_module_handle_t, name: &CStr) -> ze_kernel_handle_t {
        let description =
            typed!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        let kernel = create!(self, zeKernelCreate(module, &description));
        ze!(self, zeKernelSetGroupSize(kernel, 1, 1, 1));
        kernel
    }

    pub fn set<T>(&self, kernel: ze_kernel_handle_t, index: u32, value: T) {
        let value = ptr::from_ref(&value).cast();
        ze!(self, zeKernelSetArgumentValue(kernel, index, size_of::<T>(), value));
    }

    pub fn launch(&self, kernel: ze_kernel_handle_t, signal: ze_event_handle_t) {
        let one = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
        ze!(self, zeCommandListAppendLaunchKernel(self.list, kernel, &one, signal, 0, null_mut()));
    }

    /// Launches a kernel of `module` that stores 7.
    pub fn store_with(&self, module: ze_module_handle_t, to: Pointer) -> ze_kernel_handle_t {
        let kernel = self.kernel(module, c"store");
        self.set(kernel, 0, to);
        self.set(kernel, 1, 7);
        self.launch(kernel, null_mut());
        kernel
    }

    pub fn store(&self, to: Pointer) -> ze_kernel_handle_t {
        self.store_with(self.module(), to)
    }

    pub fn copy(&self, list: ze_command_list_handle_t, to: Pointer, from: Pointer) {
        ze!(self, zeCommandListAppendMemoryCopy(list, to, from, 4, null_mut(), 0, null_mut()));
    }

    pub fn finish(&self, list: ze_command_list_handle_t) {
        ze!(self, zeCommandListHostSynchronize(list, u64::MAX));
    }
}

pub fn read(address: Pointer) -> i32 {
    // SAFETY: the address is aligned, and a fault at it ends the process.
    unsafe { address.cast::<i32>().read_volatile() }
}

pub fn write<T>(address: Pointer, value: T) {
    // SAFETY: as for `read`.
    unsafe { address.cast::<T>().write_volatile(value) }
}

pub fn host_page(protection: i32) -> Pointer {
    // SAFETY: this makes a new mapping.
    unsafe {
        libc::mmap(null_mut(), 4096, protection, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    }
}
