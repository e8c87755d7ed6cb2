//! Calls that add nothing of the benchmark's own to the time.

use crate::library::{Handle, Mgpu};

impl Mgpu {
    /// Launches a kernel whose arguments all have eight bytes.
    pub fn launch_on<const N: usize>(
        &self,
        function: Handle,
        [grid, group]: [usize; 2],
        stream: Handle,
        arguments: &[usize; N],
    ) {
        let params = arguments.each_ref().map(|argument| std::ptr::from_ref(argument) as usize);
        self.launch_raw(
            function,
            grid as isize,
            1,
            1,
            group as isize,
            1,
            1,
            0,
            stream,
            params.as_ptr(),
            0,
            N,
        );
    }

    pub fn kernel(&self, module: Handle, name: &std::ffi::CStr) -> Handle {
        self.function_raw(module, name.as_ptr())
    }

    pub fn download_into(&self, values: &mut [f32], block: usize, stream: Handle) {
        self.copy(values.as_mut_ptr() as usize, block, size_of_val(values), stream);
        self.sync(stream);
    }

    /// How the compiler ends each stream.
    pub fn finish(&self, stream: Handle) {
        self.sync(stream);
        self.destroy_stream(stream);
    }
}
