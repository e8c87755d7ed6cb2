use super::{Mechanism, Rig};
use crate::config::Settings;

#[test]
fn idle_streams_pass_one_queue_on() {
    let rig = Rig::new(Mechanism::Mirror);
    let block = rig.alloc(4, rig.stream());
    for _ in 0..100 {
        let stream = rig.stream();
        rig.step(block, 1, 0, stream).unwrap();
        rig.synchronize(stream).unwrap();
    }
    // Nobody waits for these, but the driver says that they are done.
    rig.fake.machine().polls_run_work = true;
    (0..100).for_each(|_| rig.step(block, 1, 0, rig.stream()).unwrap());
    assert_eq!(rig.fake.machine().queue_count(), 1);
}

#[test]
fn a_busy_stream_holds_up_no_other() {
    let rig = Rig::new(Mechanism::Mirror);
    let (busy, other) = (rig.stream(), rig.stream());
    let block = rig.alloc(4, other);
    rig.close_gate(busy);
    rig.write(rig.alloc(4, busy), &[1], busy).unwrap();
    rig.write(block, &[2], other).unwrap();
    rig.step(block, 1, 1, other).unwrap();
    assert_eq!(rig.read(block, 1, other).unwrap(), [7]);
}

#[test]
fn a_wait_for_an_event_leaves_out_later_work() {
    let rig = Rig::new(Mechanism::Mirror);
    let (first, second, event) = (rig.stream(), rig.stream(), rig.scheduler.create_event());
    let block = rig.alloc(4, first);
    rig.step(block, 1, 5, first).unwrap();
    rig.scheduler.record(event, first).unwrap();
    rig.close_gate(first);
    rig.scheduler.stream_wait(second, event).unwrap();
    rig.step(block, 1, 1, second).unwrap();
    assert_eq!(rig.read(block, 1, second).unwrap(), [16]);
    rig.synchronize_event(event).unwrap();
}

#[test]
fn streams_beyond_the_queues_share_them_and_keep_their_order() {
    let rig = Rig::with(Mechanism::Mirror, Settings::unset(), 3);
    let streams: Vec<_> = (0..40).map(|_| rig.stream()).collect();
    let cells = rig.alloc(4 * streams.len(), streams[0]);
    for amount in 1..=3 {
        for (index, &stream) in streams.iter().enumerate() {
            rig.step(cells + 4 * index, 1, amount, stream).unwrap();
        }
    }
    for (index, &stream) in streams.iter().enumerate().rev() {
        assert_eq!(rig.read(cells + 4 * index, 1, stream).unwrap(), [18]);
    }
    assert_eq!(rig.fake.machine().queue_count(), 3);
}

#[test]
fn an_upload_returns_at_once_and_comes_before_any_use_of_its_block() {
    let rig = Rig::new(Mechanism::Mirror);
    let (uploader, user) = (rig.stream(), rig.stream());
    let blocks = [(); 3].map(|()| rig.alloc(8, uploader));
    rig.close_gate(uploader);
    blocks.iter().for_each(|&block| rig.write(block, &[4, 5], uploader).unwrap());
    rig.open_gates();
    rig.step(blocks[0] + 4, 1, 1, user).unwrap();
    assert_eq!(rig.read(blocks[0], 2, user).unwrap(), [4, 16]);

    rig.write(blocks[1], &[6], uploader).unwrap();
    rig.chase(blocks[1], 1, user).unwrap();
    rig.synchronize(user).unwrap();
    assert_eq!(rig.read(blocks[1], 1, uploader).unwrap(), [19]);

    // Nor does the user wait for what came after the upload.
    rig.write(blocks[2], &[7], uploader).unwrap();
    rig.fake.machine().gates_are_open = false;
    rig.close_gate(uploader);
    assert_eq!(rig.read(blocks[2], 1, user).unwrap(), [7]);
}

#[test]
fn copies_of_any_size_pass_through_a_bounded_ring() {
    let rig = Rig::new(Mechanism::Mirror);
    let (stream, mut random) = (rig.stream(), fastrand::Rng::with_seed(3));
    let mut expected = vec![0; 3 << 20];
    let block = rig.alloc(4 * expected.len(), stream);
    for round in 0..400u32 {
        let most = 2 << random.usize(..21);
        let count = random.usize(1..most);
        let first = random.usize(..=expected.len() - count);
        let part = &mut expected[first..][..count];
        if round % 16 == 15 {
            assert!(rig.read(block + 4 * first, count, stream).unwrap() == part);
        } else {
            (round << 22..).zip(&mut *part).for_each(|(value, word)| *word = value);
            rig.write(block + 4 * first, part, stream).unwrap();
        }
    }
    assert!(rig.read(block, expected.len(), stream).unwrap() == expected);
    assert!(rig.fake.machine().peak_bytes <= (12 + 4) << 20);
}

#[test]
fn small_copies_go_in_batches_that_anything_behind_them_sets_off() {
    let rig = Rig::new(Mechanism::Mirror);
    let (stream, other) = (rig.stream(), rig.stream());
    let blocks = [(); 6].map(|()| rig.alloc(4, stream));
    for round in 0..200 {
        blocks
            .iter()
            .zip(round..)
            .for_each(|(&it, value)| rig.write(it, &[value], stream).unwrap());
        match round % 4 {
            0 => rig.synchronize(stream).unwrap(),
            1 => rig.step(blocks[5], 1, 0, stream).unwrap(),
            2 => rig.step(blocks[5], 1, 0, other).unwrap(),
            _ => {}
        }
        let reader = if round % 4 == 2 { other } else { stream };
        let factor = if matches!(round % 4, 1 | 2) { 3 } else { 1 };
        assert_eq!(rig.read(blocks[5], 1, reader).unwrap(), [factor * (round + 5)]);
        assert_eq!(rig.read(blocks[0], 1, stream).unwrap(), [round]);
    }
    assert!(rig.fake.machine().batches > 400);

    // With a kernel running elsewhere, nothing is held back.
    rig.close_gate(other);
    let before = rig.fake.machine().batches;
    rig.write(blocks[0], &[1], stream).unwrap();
    rig.synchronize(stream).unwrap();
    assert_eq!(rig.fake.machine().batches, before);
}
