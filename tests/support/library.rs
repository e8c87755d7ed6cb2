//! The built library, called as a compiled program calls it.

#[path = "exports.rs"]
pub mod exports;

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::OnceLock;

pub use exports::{Handle, Mgpu};

pub const NULL: Handle = 0;

/// Anything that a kernel takes by value; a pointer is a `usize`.
pub trait Argument {}
impl<T: Copy> Argument for T {}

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
        let params: Vec<_> =
            arguments.iter().map(|&it| std::ptr::from_ref(it).expose_provenance()).collect();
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
