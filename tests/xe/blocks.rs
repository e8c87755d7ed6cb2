//! Block reads and writes, against the steps that `SPV_INTEL_2d_block_io` lists.

use crate::programs::{self, Access, Block, Form, LANE_BYTES};
use crate::support::{Mgpu, NULL};
use crate::{launch, random_bytes};

const WIDTH: usize = 144;
const HEIGHT: usize = 40;
const PITCH: usize = 160;
/// Each region has a row after it, in which a stray write would show.
const STRIDE: usize = (PITCH * (HEIGHT + 1)).next_multiple_of(64);

/// Inside, over each edge and corner for some element size, and far outside.
const CORNERS: [(i32, i32); 13] = [
    (0, 0),
    (4, 3),
    (20, 8),
    (-4, 2),
    (8, -1),
    (-12, -5),
    (32, 1),
    (64, 9),
    (136, 0),
    (0, 37),
    (28, 39),
    (i32::MAX - 3, 0),
    (0, i32::MIN),
];

/// For each lane, the address of each byte that it holds. `None` is outside the region.
/// The bytes that the specification leaves undefined are left out.
fn addresses(block: Block, (x, y): (i32, i32)) -> [Vec<Option<Option<usize>>>; 16] {
    type Value = Vec<Option<usize>>;
    let element = |row: usize, column: usize| -> Value {
        let (row, column) = (i64::from(y) + row as i64, i64::from(x) + column as i64);
        let columns = (WIDTH / block.bytes) as i64;
        let is_inside = (0..HEIGHT as i64).contains(&row) && (0..columns).contains(&column);
        let start = is_inside.then(|| row as usize * PITCH + column as usize * block.bytes);
        (0..block.bytes).map(|byte| start.map(|start| start + byte)).collect()
    };
    let mut lanes: [Vec<_>; 16] = Default::default();
    for first in (0..block.count).map(|index| index * block.width) {
        let columns = || first..first + block.width;
        let mut rows: Vec<Vec<Value>> = (0..block.height)
            .map(|row| columns().map(|column| element(row, column)).collect())
            .collect();
        let column_of = |rows: &[Vec<Value>], column: usize| -> Vec<Value> {
            rows.iter().map(|row| row[column].clone()).collect()
        };
        if block.access == Access::Transform {
            let packed = |rows| (0..block.width).map(|it| column_of(rows, it).concat()).collect();
            rows = rows.chunks(4 / block.bytes).map(packed).collect();
        } else if block.access == Access::Transpose {
            rows = (0..block.width).map(|column| column_of(&rows, column)).collect();
        }
        let per_lane = rows[0].len().div_ceil(16);
        let shares: Vec<Value> = rows.concat().chunks(per_lane).map(<[_]>::concat).collect();
        for round in shares.chunks(16) {
            for (lane, bytes) in lanes.iter_mut().enumerate() {
                match round.get(lane) {
                    Some(share) => bytes.extend(share.iter().copied().map(Some)),
                    None => bytes.extend(vec![None; round[0].len()]),
                }
            }
        }
    }
    lanes
}

pub fn check(mgpu: &Mgpu, form: Form, blocks: &[Block]) {
    let module = mgpu.load(&programs::compile("cl", &programs::block_source(form, blocks)));
    let memory = random_bytes(STRIDE * blocks.len());
    let values = random_bytes(16 * LANE_BYTES * blocks.len());
    for (x, y) in CORNERS {
        let (base, lanes) = (mgpu.upload(&memory, NULL), mgpu.upload(&values, NULL));
        let [width, height, pitch] = [WIDTH, HEIGHT, PITCH].map(|it| it as i32);
        launch(
            mgpu,
            module,
            "blocks",
            16,
            &[&base, &STRIDE, &width, &height, &pitch, &x, &y, &lanes],
        );
        let memory_after: Vec<u8> = mgpu.download(base, memory.len(), NULL);
        let values_after: Vec<u8> = mgpu.download(lanes, values.len(), NULL);
        [base, lanes].into_iter().for_each(|block| mgpu.free(block, NULL));

        for (index, &block) in blocks.iter().enumerate() {
            let mut region = memory[index * STRIDE..][..STRIDE].to_vec();
            for (lane, addresses) in addresses(block, (x, y)).into_iter().enumerate() {
                for (address, at) in addresses.into_iter().zip((index * 16 + lane) * LANE_BYTES..) {
                    match (block.access, address) {
                        (Access::Write, Some(Some(address))) => region[address] = values[at],
                        (Access::Write | Access::Prefetch, _) | (_, None) => {}
                        (_, Some(address)) => assert_eq!(
                            values_after[at],
                            address.map_or(0, |address| region[address]),
                            "{block:?} at ({x}, {y}): byte {} of lane {lane}",
                            at % LANE_BYTES
                        ),
                    }
                }
            }
            assert!(memory_after[index * STRIDE..][..STRIDE] == region, "{block:?} at ({x}, {y})");
        }
    }
}

/// Every type that XeVM's `blockload` and `blockstore` take, from global to local memory and back.
pub fn one_dimension_source() -> (String, Vec<(usize, usize)>) {
    let (mut declarations, mut body, mut sizes) = (String::new(), String::new(), Vec::new());
    for (element, suffix, bytes) in
        [("uchar", "uc", 1), ("ushort", "us", 2), ("uint", "ui", 4), ("ulong", "ul", 8)]
    {
        for count in [1, 2, 4, 8, 16].into_iter().filter(|&count| count < 16 || bytes == 1) {
            let (value, suffix) =
                (programs::vector(element, count), programs::vector(suffix, count));
            let [read, write] =
                ["read", "write"].map(|it| format!("intel_sub_group_block_{it}_{suffix}"));
            for space in ["global", "local"] {
                declarations += &format!(
                    "BUILTIN {value} {read}(const {space} {element} *);
                     BUILTIN void {write}({space} {element} *, {value});"
                );
            }
            let at = sizes.len() * 1024;
            body += &format!(
                "{{ {value} read = {read}((global {element} *)(from + {at}));
                    ((global {value} *)(lanes + {at}))[get_global_id(0)] = read;
                    {write}((local {element} *)staged, read);
                    barrier(1);
                    {write}((global {element} *)(to + {at}), {read}((local {element} *)staged));
                    barrier(1); }}"
            );
            sizes.push((bytes, count));
        }
    }
    let source = format!(
        "{declarations} BUILTIN void barrier(uint);
         KERNEL(16) copy(global uchar *from, global uchar *lanes, global uchar *to) {{
             local ulong staged[128] __attribute__((aligned(16))); {body} }}"
    );
    (source, sizes)
}

pub fn check_one_dimension(mgpu: &Mgpu) {
    let (source, sizes) = one_dimension_source();
    let module = mgpu.load(&programs::compile("cl", &source));
    let data = random_bytes(1024 * sizes.len());
    let blank = vec![0u8; data.len()];
    let [from, lanes, to] = [&data, &blank, &blank].map(|it| mgpu.upload(it, NULL));
    launch(mgpu, module, "copy", 16, &[&from, &lanes, &to]);

    let (mut dealt, mut copied) = (blank.clone(), blank);
    for (index, (bytes, count)) in sizes.into_iter().enumerate() {
        let used = index * 1024..index * 1024 + 16 * bytes * count;
        copied[used.clone()].copy_from_slice(&data[used.clone()]);
        for (position, element) in data[used.clone()].chunks(bytes).enumerate() {
            let (component, lane) = (position / 16, position % 16);
            dealt[used.start + (lane * count + component) * bytes..][..bytes]
                .copy_from_slice(element);
        }
    }
    assert!(mgpu.download::<u8>(lanes, data.len(), NULL) == dealt, "what the lanes read");
    assert!(mgpu.download::<u8>(to, data.len(), NULL) == copied, "what they wrote");
}

/// As XeGPU's `store_matrix` and `load_matrix` address workgroup memory.
pub fn short_local_addresses(mgpu: &Mgpu) {
    let source = "
        @staged = internal addrspace(3) global [16 x i32] undef
        declare spir_func i64 @_Z13get_global_idj(i32)
        define spir_kernel void @copy(ptr addrspace(1) %values, i32 %step) {
          %id = call spir_func i64 @_Z13get_global_idj(i32 0)
          %value = getelementptr i32, ptr addrspace(1) %values, i64 %id
          %lane = trunc i64 %id to i32
          %offset = mul i32 %lane, %step
          %start = ptrtoint ptr addrspace(3) @staged to i32
          %address = add i32 %start, %offset
          %short = inttoptr i32 %address to ptr addrspace(3)
          store volatile i32 %offset, ptr addrspace(3) %short
          %long = getelementptr i32, ptr addrspace(3) @staged, i64 %id
          %read = load volatile i32, ptr addrspace(3) %long
          store i32 %read, ptr addrspace(1) %value
          ret void
        }";
    let values = mgpu.upload(&[7u32; 16], NULL);
    launch(mgpu, mgpu.load(&programs::compile("ir", source)), "copy", 16, &[&values, &4u32]);
    assert_eq!(mgpu.download::<u32>(values, 16, NULL), Vec::from_iter((0..64).step_by(4)));
}
