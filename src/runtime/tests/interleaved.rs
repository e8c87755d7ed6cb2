//! Threads on the queue pool and on registration, in many seeded orders. The scheduler may switch
//! threads at each lock, each atomic of `crate::sync` and each call of the back end, and reports a
//! deadlock.

use std::sync::Arc;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner, thread};

use super::{MECHANISMS, Mechanism, Rig, SPIRV, pages, set_word, words};
use crate::backend::DeviceIndex;
use crate::config::Settings;

const SEED: u64 = 7;
const ORDERS: usize = 400;

fn in_many_orders(test: impl Fn() + Clone + Send + Sync + 'static) {
    std::sync::LazyLock::force(&SPIRV);
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    Runner::new(RandomScheduler::new_from_seed(SEED, ORDERS), config.clone()).run(test.clone());
    Runner::new(PctScheduler::new_from_seed(SEED, 3, ORDERS), config).run(test);
}

fn on_threads(count: usize, rig: &Arc<Rig>, work: impl Fn(&Rig, usize) + Copy + Send + 'static) {
    let spawn = |index| {
        let rig = rig.clone();
        thread::spawn(move || work(&rig, index))
    };
    let threads: Vec<_> = (0..count).map(spawn).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

#[test]
fn more_streams_than_queues_keep_their_order() {
    for polls_run_work in [false, true] {
        in_many_orders(move || {
            let rig = Arc::new(Rig::with(Mechanism::Mirror, Settings::unset(), 2));
            rig.fake.machine().polls_run_work = polls_run_work;
            on_threads(3, &rig, |rig, _| {
                let (first, second, event) =
                    (rig.stream(), rig.stream(), rig.scheduler.create_event());
                let block = rig.alloc(4, first);
                rig.write(block, &[1], first).unwrap();
                rig.step(block, 1, 1, first).unwrap();
                rig.step(block, 1, 2, first).unwrap();
                rig.scheduler.record(event, first).unwrap();
                rig.scheduler.stream_wait(second, event).unwrap();
                rig.step(block, 1, 3, second).unwrap();
                assert_eq!(rig.read(block, 1, second).unwrap(), [45]);
                rig.step(block, 1, 4, second).unwrap();
                rig.allocator.free(block).unwrap();
            });
            rig.allocator.reclaim().unwrap();
            assert!(rig.fake.machine().queue_count() <= 2);
        });
    }
}

#[test]
fn threads_register_launch_and_unregister_within_one_page() {
    // Ranges that touch share a run, and the others only a page.
    for (mechanism, stride) in MECHANISMS.into_iter().flat_map(|it| [(it, 4), (it, 8)]) {
        let page = pages(1);
        in_many_orders(move || {
            let rig = Arc::new(Rig::new(mechanism));
            on_threads(3, &rig, move |rig, index| {
                let (cell, stream) =
                    (page + stride * index, rig.scheduler.create_stream(DeviceIndex(index / 2)));
                set_word(cell, 1);
                rig.register(cell, 4).unwrap();
                rig.step(cell, 1, 1, stream).unwrap();
                rig.synchronize(stream).unwrap();
                assert_eq!(words(cell, 1), [4]);
                rig.step(cell, 1, 2, stream).unwrap();
                rig.registry.unregister(cell, None).unwrap();
                assert_eq!(words(cell, 1), [14]);
            });
            assert_eq!(rig.fake.machine().held_bytes(), 0);
        });
    }
}

#[test]
fn a_kernel_that_follows_stored_pointers_keeps_the_mappings_that_others_change() {
    let page = pages(1);
    in_many_orders(move || {
        let rig = Arc::new(Rig::new(Mechanism::Mapping));
        on_threads(3, &rig, move |rig, index| {
            let cell = page + 8 * index;
            set_word(cell, 1);
            rig.register(cell, 4).unwrap();
            match index {
                0 => rig.step(cell, 1, 1, rig.stream()).unwrap(),
                _ => rig.chase(cell, 1, rig.stream()).unwrap(),
            }
            rig.registry.unregister(cell, None).unwrap();
            assert_eq!(words(cell, 1), [4]);
        });
    });
}

#[test]
fn uploads_of_several_threads_to_one_block_all_come_before_its_use() {
    in_many_orders(|| {
        let rig = Arc::new(Rig::new(Mechanism::Mirror));
        let block = rig.alloc(12, rig.stream());
        on_threads(3, &rig, move |rig, index| {
            rig.write(block + 4 * index, &[index as u32 + 1], rig.stream()).unwrap();
        });
        assert_eq!(rig.read(block, 3, rig.stream()).unwrap(), [1, 2, 3]);
    });
}
