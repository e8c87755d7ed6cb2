//! Shows that reading a module takes linear time and memory, for the shapes that strain it most.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use mgpu_spirv as spirv;
use rspirv::spirv::{MAGIC_NUMBER, Op};

struct CountingAllocator;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps `dealloc`'s contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const VOID: u32 = 1;
const INT: u32 = 2;
const FUNCTION_TYPE: u32 = 3;
const FIRST_FUNCTION: u32 = 4;

/// A module under construction. Functions take one integer, and their ids are consecutive.
struct Builder {
    words: Vec<u32>,
    bound: u32,
}

impl Builder {
    /// The first `kernels` of the `functions` are entry points.
    fn new(kernels: u32, functions: u32) -> Self {
        let mut module = Builder {
            words: vec![MAGIC_NUMBER, 0x0001_0400, 0, 0, 0],
            bound: FIRST_FUNCTION + functions,
        };
        module.emit(Op::MemoryModel, &[2, 2]);
        for kernel in 0..kernels {
            let name = format!("{kernel:07}\0");
            let name = |word: usize| u32::from_le_bytes(name.as_bytes().as_chunks().0[word]);
            module.emit(Op::EntryPoint, &[6, FIRST_FUNCTION + kernel, name(0), name(1)]);
        }
        module.emit(Op::TypeVoid, &[VOID]);
        module.emit(Op::TypeInt, &[INT, 32, 0]);
        module.emit(Op::TypeFunction, &[FUNCTION_TYPE, VOID, INT]);
        module
    }

    fn emit(&mut self, op: Op, operands: &[u32]) {
        self.words.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.words.extend(operands);
    }

    fn id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    /// `body` gets the parameter's id.
    fn function(&mut self, number: u32, body: impl FnOnce(&mut Self, u32)) {
        let (parameter, label) = (self.id(), self.id());
        self.emit(Op::Function, &[VOID, FIRST_FUNCTION + number, 0, FUNCTION_TYPE]);
        self.emit(Op::FunctionParameter, &[INT, parameter]);
        self.emit(Op::Label, &[label]);
        body(self, parameter);
        self.emit(Op::Return, &[]);
        self.emit(Op::FunctionEnd, &[]);
    }

    fn finish(mut self) -> Vec<u8> {
        self.words[3] = self.bound;
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}

fn arithmetic(words: u32) -> Vec<u8> {
    let mut module = Builder::new(1, 1);
    module.function(0, |module, mut value| {
        for _ in 0..words / 5 {
            let sum = module.id();
            module.emit(Op::IAdd, &[INT, sum, value, value]);
            value = sum;
        }
    });
    module.finish()
}

/// Each function passes its parameter to the next, and the last to the first.
fn call_cycle(kernels: u32, functions: u32) -> Vec<u8> {
    let mut module = Builder::new(kernels, functions);
    for number in 0..functions {
        module.function(number, |module, parameter| {
            let (result, next) = (module.id(), FIRST_FUNCTION + (number + 1) % functions);
            module.emit(Op::FunctionCall, &[VOID, result, next, parameter]);
        });
    }
    module.finish()
}

/// Each function has a label whose id belongs to a type.
fn clashing_labels(words: u32) -> Vec<u8> {
    let functions = words / 21;
    let mut module = Builder::new(functions, functions);
    for number in 0..functions {
        module.function(number, |module, _| {
            module.emit(Op::Branch, &[INT]);
            module.emit(Op::Label, &[INT]);
        });
    }
    module.finish()
}

fn nested_types(words: u32) -> Vec<u8> {
    let mut module = Builder::new(1, 1);
    let mut inner = INT;
    for _ in 0..words / 5 {
        let outer = module.id();
        module.emit(Op::TypeStruct, &[outer, inner, inner, inner]);
        inner = outer;
    }
    module.function(0, |_, _| {});
    module.finish()
}

/// Makes a module of about this many words.
type Shape = fn(u32) -> Vec<u8>;

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if filter.is_some_and(|name| name != "spirv") {
        return;
    }
    let shapes: [(&str, Shape); 5] = [
        ("one long kernel", arithmetic),
        ("one long cycle of calls", |words| call_cycle(1, words / 17)),
        ("kernels that all call each other", |words| call_cycle(words / 22, words / 22)),
        ("kernels with a clashing label each", clashing_labels),
        ("nested types", nested_types),
    ];
    println!(
        "| Module | Outcome | ms per MiB, and peak memory over size: 1 MiB | 8 MiB | 64 MiB |"
    );
    println!("|---|---|---|---|---|");
    for (name, shape) in shapes {
        let mut outcome = "";
        let cells = [64, 8, 1].map(|fraction| {
            let bytes = shape((spirv::MAX_MODULE_BYTES / fraction / 4 - 100) as u32);
            let before = LIVE.load(Relaxed);
            PEAK.store(before, Relaxed);
            let start = Instant::now();
            outcome = spirv::Module::parse(&bytes).map_or("refused", |_| "accepted");
            let size = bytes.len() as f64;
            let time = start.elapsed().as_secs_f64() * 1e3 * f64::from(1 << 20) / size;
            format!("{time:.0}, {:.1}×", (PEAK.load(Relaxed) - before) as f64 / size)
        });
        println!("| {name} | {outcome} | {} |", cells.join(" | "));
    }
}
