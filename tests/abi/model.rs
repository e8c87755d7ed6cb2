//! Random calls from several threads, compared with a sequential model.
//!
//! Each buffer has a lock, and the order in which threads take it is the model's order. A thread
//! orders its call behind the buffer's last one by a randomly chosen kind of wait, and otherwise
//! waits for nothing. `MODEL_SEEDS=N` runs more seeds than CI does.

use std::sync::Mutex;

use fastrand::Rng;

use crate::fixtures::{basic, host_pages, on_strict_driver, read, step, write};
use crate::support::{Case, Handle, Mgpu, NULL, Target, kernels};

const THREADS: u64 = 4;
const CALLS_PER_THREAD: usize = 400;
const BUFFERS: usize = 12;
/// Not a divisor of a page, so that registered buffers share pages and straddle them.
const WORDS: usize = 300;
/// More than there are queues.
const STREAMS: usize = 80;

pub fn cases() -> Vec<Case> {
    let seeds = std::env::var("MODEL_SEEDS").map_or(2, |count| count.parse().unwrap());
    let settings = |seed| {
        let case = Case::new(&format!("seed_{seed}"), move |mgpu| run(mgpu, seed));
        [
            case.clone(),
            case.clone().suffixed("mirror").env("MGPU_HOST_REGISTER", "mirror"),
            case.clone().suffixed("checked").env("MGPU_CHECK", "1"),
            case.suffixed("late").only(Target::is_strict).env("STRICT_POLLS", "4000000000"),
        ]
    };
    (0..seeds).flat_map(settings).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Device,
    Shared,
    Registered,
}

struct Buffer {
    kind: Kind,
    device: usize,
    address: usize,
    expected: Vec<u32>,
    /// The stream of the last call that used the buffer, and an event recorded behind that call.
    last: (Handle, Handle),
}

struct World<'a> {
    mgpu: &'a Mgpu,
    spirv: Vec<u8>,
    buffers: Vec<Mutex<Buffer>>,
    /// For each device.
    streams: Vec<Vec<Mutex<Handle>>>,
}

fn run(mgpu: &Mgpu, seed: u64) {
    let devices = if on_strict_driver() { 2 } else { 1 };
    let streams_of = |device| {
        mgpu.set_default_device(device);
        (0..STREAMS).map(|_| Mutex::new(mgpu.stream())).collect()
    };
    let streams = (0..devices).map(streams_of).collect();
    let mut world = World { mgpu, spirv: kernels::spirv("basic.cl"), buffers: Vec::new(), streams };
    let (pages, mut rng) = (host_pages(BUFFERS), Rng::with_seed(seed));
    for index in 0..BUFFERS {
        let mut buffer = Buffer {
            kind: [Kind::Device, Kind::Shared, Kind::Registered][index % 3],
            device: index % devices as usize,
            address: pages + index / 3 * WORDS * 4,
            expected: vec![0; WORDS],
            last: (mgpu.stream(), mgpu.event()),
        };
        match buffer.kind {
            Kind::Registered => mgpu.register(buffer.address, WORDS * 4),
            _ => world.allocate(&mut buffer, &mut rng),
        }
        world.buffers.push(Mutex::new(buffer));
    }

    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            let (world, mut rng) = (&world, Rng::with_seed(seed << 8 | thread));
            scope.spawn(move || (0..CALLS_PER_THREAD).for_each(|_| world.random_call(&mut rng)));
        }
    });
    for buffer in &world.buffers {
        let mut buffer = buffer.lock().unwrap();
        world.compare(&mut buffer, &mut rng);
        if buffer.kind != Kind::Registered {
            mgpu.free(buffer.address, NULL);
        }
    }
}

impl World<'_> {
    /// A stream of `device`. Now and then its slot gets a new one, and it is destroyed or leaked.
    fn stream(&self, device: usize, rng: &mut Rng) -> Handle {
        let mut slot = self.streams[device][rng.usize(..STREAMS)].lock().unwrap();
        let stream = *slot;
        if rng.u8(..8) == 0 {
            self.mgpu.set_default_device(device as i32);
            *slot = self.mgpu.stream();
            if rng.bool() {
                self.mgpu.destroy_stream(stream);
            }
        }
        stream
    }

    fn any_stream(&self, rng: &mut Rng) -> Handle {
        self.stream(rng.usize(..self.streams.len()), rng)
    }

    fn host_wait(&self, buffer: &Buffer, rng: &mut Rng) {
        match rng.u8(..3) {
            0 => self.mgpu.sync(buffer.last.0),
            1 => self.mgpu.sync_event(buffer.last.0),
            _ => self.mgpu.sync_event(buffer.last.1),
        }
    }

    /// Runs `call`, which uses `buffers` on `stream`, behind their earlier uses.
    fn ordered(
        &self,
        buffers: &mut [&mut Buffer],
        stream: Handle,
        rng: &mut Rng,
        call: impl FnOnce(),
    ) {
        for buffer in buffers.iter().filter(|buffer| buffer.last.0 != stream) {
            match rng.u8(..8) {
                0 => self.host_wait(buffer, rng),
                1..4 => self.mgpu.wait_event(stream, buffer.last.0),
                _ => self.mgpu.wait_event(stream, buffer.last.1),
            }
        }
        call();
        for buffer in buffers {
            if rng.bool() {
                self.mgpu.destroy_event(buffer.last.1);
                buffer.last.1 = self.mgpu.event();
            }
            buffer.last.0 = stream;
            self.mgpu.record(buffer.last.1, stream);
        }
    }

    /// Gives the buffer a new block, with no wait for the old one's users.
    fn allocate(&self, buffer: &mut Buffer, rng: &mut Rng) {
        let (stream, value) = (self.stream(buffer.device, rng), rng.u32(..));
        buffer.address = self.mgpu.alloc(WORDS * 4, stream, u32::from(buffer.kind == Kind::Shared));
        buffer.expected.fill(value);
        self.mgpu.fill32(buffer.address, value, WORDS, stream);
        buffer.last = (stream, self.mgpu.event());
        self.mgpu.record(buffer.last.1, stream);
    }

    fn compare(&self, buffer: &mut Buffer, rng: &mut Rng) {
        let (address, mut seen) = (buffer.address, Vec::new());
        if buffer.kind == Kind::Device || rng.bool() {
            let stream = self.any_stream(rng);
            self.ordered(&mut [buffer], stream, rng, || {
                seen = self.mgpu.download(address, WORDS, stream)
            });
        } else {
            self.host_wait(buffer, rng);
            seen.extend((0..WORDS).map(|index| read(address, index)));
        }
        assert_eq!(seen, buffer.expected);
    }

    fn random_call(&self, rng: &mut Rng) {
        let (mgpu, index) = (self.mgpu, rng.usize(..BUFFERS));
        let buffer = &mut *self.buffers[index].lock().unwrap();
        let start = rng.usize(..WORDS);
        let (count, value) = (rng.usize(..=WORDS - start), rng.u32(..));
        let (address, part) = (buffer.address + 4 * start, start..start + count);
        // A kernel runs where its block is; anything else may go on any device's stream.
        let local = match buffer.kind {
            Kind::Registered => self.any_stream(rng),
            _ => self.stream(buffer.device, rng),
        };
        let stream = if rng.u8(..4) == 0 { self.any_stream(rng) } else { local };
        match rng.u8(..16) {
            0..5 => {
                let reload = rng.bool();
                self.ordered(&mut [buffer], local, rng, || match reload {
                    true => {
                        let module = mgpu.load(&self.spirv);
                        mgpu.launch(
                            mgpu.function(module, "step"),
                            count,
                            local,
                            &[&address, &value],
                        );
                        mgpu.unload(module);
                    }
                    false => step(mgpu, address, count, value, local),
                });
                for word in &mut buffer.expected[part] {
                    *word = word.wrapping_mul(3).wrapping_add(value);
                }
            }
            5 => {
                self.ordered(&mut [buffer], stream, rng, || {
                    mgpu.fill32(address, value, count, stream)
                });
                buffer.expected[part].fill(value);
            }
            6 => {
                self.ordered(&mut [buffer], stream, rng, || {
                    mgpu.fill16(address, value, 2 * count, stream)
                });
                buffer.expected[part].fill((value & 0xffff) * 0x1_0001);
            }
            7 => {
                let words: Vec<_> = part.clone().map(|_| rng.u32(..)).collect();
                let upload = || mgpu.copy(address, words.as_ptr() as usize, 4 * count, stream);
                self.ordered(&mut [buffer], stream, rng, upload);
                buffer.expected[part].copy_from_slice(&words);
            }
            8..12 => {
                // Not waiting for the second lock rules out a deadlock.
                let Ok(mut source) = self.buffers[rng.usize(..BUFFERS)].try_lock() else {
                    return;
                };
                let from = source.address;
                let reachable = source.kind == Kind::Registered
                    || buffer.kind != Kind::Registered && source.device == buffer.device;
                let by_kernel = reachable && rng.bool();
                let stream = if by_kernel { local } else { stream };
                self.ordered(&mut [buffer, &mut source], stream, rng, || match by_kernel {
                    true => {
                        mgpu.launch(basic(mgpu, "copy_words"), count, stream, &[&address, &from])
                    }
                    false => mgpu.copy(address, from, 4 * count, stream),
                });
                buffer.expected[part].copy_from_slice(&source.expected[..count]);
            }
            12 if buffer.kind == Kind::Registered => {
                if rng.bool() {
                    mgpu.unregister(buffer.address);
                    assert_eq!(read(address, 0), buffer.expected[start]);
                }
                mgpu.register(buffer.address, WORDS * 4);
            }
            12 => {
                mgpu.free(buffer.address, if rng.bool() { NULL } else { stream });
                self.allocate(buffer, rng);
            }
            13 if buffer.kind != Kind::Device => {
                self.host_wait(buffer, rng);
                write(address, 0, value);
                buffer.expected[start] = value;
            }
            _ => self.compare(buffer, rng),
        }
    }
}
