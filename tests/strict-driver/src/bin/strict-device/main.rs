//! The device of the strict driver: it compiles and runs kernels on the OpenCL CPU device.
//!
//! As a process of its own, it has none of the host's memory but what the driver grants.

mod pages;
mod parts;
#[path = "../../protocol.rs"]
mod protocol;

use std::collections::HashMap;
use std::error::Error;
use std::io::BufReader;
use std::{env, ptr, thread};

use borsh::BorshDeserialize;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use opencl3::error_codes::ClError;
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::platform::get_platforms;
use opencl3::program::Program;

use protocol::{Argument, Dispatch, Reply, Request};

type Outcome<T> = Result<T, Box<dyn Error>>;

struct Cpu {
    context: Context,
    queue: CommandQueue,
    modules: HashMap<usize, HashMap<String, Kernel>>,
}

struct Module {
    kernels: HashMap<String, Kernel>,
    program: Program,
}

fn main() -> Outcome<()> {
    let memory = env::args().nth(1).ok_or("only the strict driver starts this program")?;
    pages::use_file(memory.parse()?);
    thread::spawn(end_with_the_driver);
    let mut cpu = Cpu::open()?;
    pages::stop_stack_growth();
    let mut requests = BufReader::new(pages::socket());
    while let Ok(request) = Request::deserialize_reader(&mut requests) {
        let reply = cpu.serve(request).unwrap_or_else(|error| Reply::Failed(error.to_string()));
        protocol::send(pages::socket(), &reply)?;
    }
    pages::end()
}

/// A kernel may never finish, and must not outlive the program that launched it.
fn end_with_the_driver() {
    let mut socket = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: there is one valid `pollfd`.
    while unsafe { libc::poll(&mut socket, 1, -1) } != 1 {}
    pages::end()
}

impl Cpu {
    fn open() -> Outcome<Self> {
        let platforms = get_platforms().unwrap_or_default();
        let mut devices = platforms
            .iter()
            .flat_map(|all| all.get_devices(CL_DEVICE_TYPE_CPU).unwrap_or_default());
        let device = devices.next().ok_or("there is no OpenCL CPU device")?;
        let context = Context::from_device(&Device::new(device))?;
        let queue = CommandQueue::create_default_with_properties(&context, 0, 0)?;
        Ok(Self { context, queue, modules: HashMap::new() })
    }

    fn serve(&mut self, request: Request) -> Outcome<Reply> {
        match request {
            Request::Compile { spirv, flags } => return self.compile(&spirv, &flags),
            Request::Load { module, program } => {
                let devices = self.context.devices();
                let mut kernels = HashMap::new();
                for binary in borsh::from_slice::<Vec<Vec<u8>>>(&program)? {
                    // SAFETY: the device is the context's.
                    let part =
                        unsafe { Program::create_from_binary(&self.context, devices, &[&binary]) };
                    // A kernel keeps its program alive.
                    kernels.extend(self.build(part?, "")?.kernels);
                }
                self.modules.insert(module, kernels);
            }
            Request::Unload { module } => drop(self.modules.remove(&module)),
            Request::Launch(dispatch) => self.launch(&dispatch)?,
        }
        Ok(Reply::Done)
    }

    fn build(&self, mut program: Program, flags: &str) -> Outcome<Module> {
        if let Err(error) = program.build(self.context.devices(), flags) {
            let log = program.get_build_log(self.context.default_device())?;
            return Err(format!("{error}\n{log}").into());
        }
        let names = program.kernel_names().split_terminator(';');
        let kernels = names.map(|name| Ok((name.into(), Kernel::create(&program, name)?)));
        Ok(Module { kernels: kernels.collect::<Outcome<_>>()?, program })
    }

    fn compile(&self, spirv: &[u8], flags: &str) -> Outcome<Reply> {
        let (mut binaries, mut local_memory) = (Vec::new(), Vec::new());
        for part in parts::safe_to_build(spirv) {
            let module = self.build(Program::create_from_il(&self.context, &part)?, flags)?;
            for (name, kernel) in &module.kernels {
                let size = kernel.get_local_mem_size(self.context.default_device())?;
                local_memory.push((name.clone(), size as u32));
            }
            binaries.push(module.program.get_binaries()?.remove(0));
        }
        local_memory.sort();
        Ok(Reply::Compiled { program: borsh::to_vec(&binaries)?, local_memory })
    }

    fn launch(&self, dispatch: &Dispatch) -> Outcome<()> {
        dispatch.revoke.iter().for_each(pages::unmap);
        dispatch.grant.iter().for_each(pages::map);
        let kernel = &self.modules[&dispatch.module][&dispatch.kernel];
        let _asking = pages::AskOnFault::begin();
        // SAFETY: the driver has checked the arguments against the signature, and sizes have three
        // dimensions. A pointer that the kernel must not follow faults.
        unsafe {
            for (index, argument) in (0..).zip(&dispatch.arguments) {
                match argument {
                    Argument::Pointer(address) => kernel.set_arg_svm_pointer(index, *address as _),
                    Argument::Local(size) => kernel.set_arg_local_buffer(index, *size),
                    Argument::Value(bytes) => {
                        set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .map_err(ClError)
                    }
                }?;
            }
            let (global, local) = (dispatch.global_size.as_ptr(), dispatch.local_size.as_ptr());
            self.queue.enqueue_nd_range_kernel(kernel.get(), 3, ptr::null(), global, local, &[])?;
        }
        self.queue.finish()?;
        // SAFETY: a null stream makes `fflush` flush them all.
        unsafe { libc::fflush(ptr::null_mut()) };
        Ok(())
    }
}
