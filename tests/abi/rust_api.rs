//! The Rust API, on the copy of the library that is linked into the test executable.

use std::thread;

use mgpu_oneapi::{ByValue, Device, Error, ErrorKind, Kernel, Local, Module, Shape, Stream};

use crate::fixtures::SLOW_ROUNDS;
use crate::support::{Case, Mgpu, Target, kernels};

type Outcome = Result<(), Error>;

pub fn cases() -> Vec<Case> {
    macro_rules! case {
        ($body:ident) => {
            Case::new(stringify!($body), |_| $body().unwrap())
        };
    }
    vec![
        case!(buffers_views_and_fills),
        case!(every_kind_of_argument),
        case!(wrong_calls_are_errors_and_later_ones_work),
        case!(buffers_order_the_streams_that_use_them),
        case!(events_and_the_c_abi_share_the_runtime),
        case!(threads_share_a_kernel_and_an_input),
        case!(buffers_move_between_devices).only(Target::is_strict),
    ]
}

fn stream() -> Stream {
    Device::preferred().unwrap().stream()
}

/// The kernel alone keeps its module loaded.
fn basic(name: &str) -> Result<Kernel, Error> {
    Module::load(kernels::spirv("basic.cl"))?.kernel(name)
}

const ONE: Shape = Shape::linear(1, 1);

fn buffers_views_and_fills() -> Outcome {
    let stream = stream();
    let (mut wide, mut odd) = (stream.zeros::<f64>(1000)?, stream.zeros::<[u8; 3]>(9)?);
    stream.fill(wide.slice_mut(1..=997)?, 2.5)?;
    stream.fill(odd.slice_mut(1..)?, [7; 3])?;
    stream.fill(odd.slice_mut(6..)?, [1, 2, 3])?;
    assert_eq!(stream.download(&wide)?, [vec![0.0], vec![2.5; 997], vec![0.0; 2]].concat());
    assert_eq!(
        stream.download(&odd)?,
        [vec![[0; 3]], vec![[7; 3]; 5], vec![[1, 2, 3]; 3]].concat()
    );
    let source = stream.upload(&[1.0, 2.0, 3.0])?;
    stream.copy(wide.slice_mut(..2)?, source.slice(1..)?)?;
    stream.write(wide.slice_mut(2..3)?, &[9.0])?;
    assert_eq!(stream.download(wide.slice(..4)?)?, [2.0, 3.0, 9.0, 2.5]);
    assert_eq!(stream.download(&stream.zeros::<u8>(0)?)?, [0u8; 0]);
    Ok(())
}

const MIXED: &str = "kernel void mixed(global float *sums, char a, local float *scratch, ushort b,
                                        long c, float d, int3 e, global const float *f) {
    scratch[get_local_id(0)] = a + b + c + d + e.z + f[get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[get_local_id(0)] = scratch[1 - get_local_id(0)];
}";

fn every_kind_of_argument() -> Outcome {
    let (stream, kernel) = (stream(), Module::load(kernels::compile(MIXED))?.kernel("mixed")?);
    let (mut sums, more) = (stream.zeros::<f32>(2)?, stream.upload(&[0f32, 0.25, 0.75])?);
    let arguments =
        (&mut sums, -1i8, Local, ByValue(20u16), 300i64, 0.5f32, [0, 0, 4000], more.slice(1..)?);
    // SAFETY: two work-items use two elements of each buffer.
    unsafe { stream.launch(&kernel, Shape::linear(1, 2).with_local_bytes(8), arguments) }?;
    assert_eq!(stream.download(&sums)?, [4320.25, 4319.75]);
    Ok(())
}

fn wrong_calls_are_errors_and_later_ones_work() -> Outcome {
    let (stream, step) = (stream(), basic("step")?);
    let mut cell = stream.upload(&[1u32])?;
    // SAFETY: every one of these launches is refused.
    let refusals = unsafe {
        [
            (
                stream.launch(&step, ONE, (&mut cell, 1f32)),
                "argument 1 is f32, and the kernel takes i32",
            ),
            (stream.launch(&step, ONE, (&mut cell, 1u64)), "argument 1 is i64"),
            (
                stream.launch(&step, ONE, (0u64, 1u32)),
                "argument 0 is i64, and the kernel takes a buffer",
            ),
            (stream.launch(&step, ONE, (ByValue(0u64), 1u32)), "the kernel takes a buffer"),
            (
                stream.launch(&step, ONE, (&mut cell,)),
                "the kernel takes 2, and the launch passes 1",
            ),
            (stream.launch(&step, ONE, (&mut cell, 1, 1)), "the launch passes 3"),
            (stream.launch(&step, Shape::linear(usize::MAX, 2), (&mut cell, 1)), "too large"),
            (stream.write(&mut cell, &[1, 2]), "has 1 elements, and the source 2"),
            (cell.slice(..2).map(drop), "0..2 is not within 1"),
            (basic("absent").map(drop), "no kernel `absent`"),
        ]
    };
    for (outcome, words) in refusals {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
    assert_eq!(stream.zeros::<u8>(1 << 50).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(Module::load("no module").unwrap_err().kind(), ErrorKind::InvalidModule);
    // SAFETY: one work-item, and one element.
    unsafe { stream.launch(&step, ONE, (&mut cell, 2)) }?;
    assert_eq!(stream.download(&cell)?, [5]);
    Ok(())
}

fn buffers_order_the_streams_that_use_them() -> Outcome {
    let [writer, reader, overwriter] = [(); 3].map(|()| stream());
    let (slow, copy) = (basic("store_slowly")?, basic("copy_words")?);
    let [mut data, mut delay, mut seen] = [(); 3].map(|()| writer.zeros::<u32>(2).unwrap());
    // SAFETY: one work-item, and the kernels use at most two words.
    unsafe {
        writer.launch(&slow, ONE, (&mut data, 5, SLOW_ROUNDS))?;
        reader.launch(&slow, ONE, (&mut delay, 0, SLOW_ROUNDS))?;
        reader.launch(&copy, ONE, (&mut seen, &data))?;
    }
    // Enough other readers for the idle ones to be forgotten.
    (0..40).try_for_each(|_| stream().download(&data).map(drop))?;
    overwriter.write(&mut data, &[6, 6])?;
    assert_eq!(overwriter.download(&data)?, [6, 6]);
    drop(data);
    assert_eq!(stream().download(seen.slice(..1)?)?, [5]);
    Ok(())
}

fn events_and_the_c_abi_share_the_runtime() -> Outcome {
    let (first, second, mgpu) = (stream(), stream(), Mgpu::linked());
    let mut cell = first.zeros::<u32>(2)?;
    // SAFETY: the kernel uses two words.
    unsafe { first.launch(&basic("store_slowly")?, ONE, (&mut cell, 5, SLOW_ROUNDS)) }?;
    let event = first.record()?;
    second.wait(&event)?;
    assert_eq!(mgpu.download::<u32>(cell.as_ptr() as usize, 1, second.as_raw() as usize), [5]);
    event.synchronize()?;
    assert!(event.is_complete()?);
    Ok(())
}

fn threads_share_a_kernel_and_an_input() -> Outcome {
    let (input, copy) = (stream().upload(&[3u32, 4])?, basic("copy_words")?);
    let work = || {
        let stream = stream();
        let mut output = stream.zeros::<u32>(2)?;
        // SAFETY: two work-items, and two elements.
        unsafe { stream.launch(&copy, Shape::linear(2, 1), (&mut output, &input)) }?;
        stream.download(&output)
    };
    thread::scope(|scope| {
        let threads = [(); 8].map(|()| scope.spawn(work));
        threads
            .into_iter()
            .try_for_each(|it| it.join().unwrap().map(|seen| assert_eq!(seen, [3, 4])))
    })
}

fn buffers_move_between_devices() -> Outcome {
    let ([near, far], step) =
        (<[Device; 2]>::try_from(Device::all()?).unwrap().map(|it| it.stream()), basic("step")?);
    let (mut here, mut there) = (near.upload(&[1u32])?, far.zeros::<u32>(1)?);
    // SAFETY: one work-item, and one element.
    unsafe {
        near.launch(&step, ONE, (&mut here, 1))?;
        assert!(
            far.launch(&step, ONE, (&mut here, 1))
                .unwrap_err()
                .to_string()
                .contains("cannot reach")
        );
        far.copy(&mut there, &here)?;
        far.launch(&step, ONE, (&mut there, 2))?;
    }
    assert_eq!(near.download(&there)?, [14]);
    Ok(())
}
