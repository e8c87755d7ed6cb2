use std::ffi::c_void;

use super::boundary::call;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::handle::{Handle, KernelHandle};
use crate::runtime::{Parameters, Shape};

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuLaunchKernel(
    function: KernelHandle,
    grid_x: isize,
    grid_y: isize,
    grid_z: isize,
    block_x: isize,
    block_y: isize,
    block_z: isize,
    smem: i32,
    stream: Handle,
    params: *const *const c_void,
    _extra: *const *const c_void,
    count: usize,
) {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    call!(mgpuLaunchKernel(function, grid, block, smem, stream, params, count), |runtime| {
        let shape = Shape { grid, group: block, local_bytes: smem, is_cooperative: false };
        let parameters = Parameters { values: params, count: Some(count) };
        // SAFETY: the caller passes the kernel's arguments.
        unsafe {
            runtime.launcher.launch(function, &shape, runtime.scheduler.stream(stream)?, parameters)
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuLaunchClusterKernel(
    function: KernelHandle,
    cluster_x: isize,
    cluster_y: isize,
    cluster_z: isize,
    grid_x: isize,
    grid_y: isize,
    grid_z: isize,
    block_x: isize,
    block_y: isize,
    block_z: isize,
    smem: i32,
    stream: Handle,
    params: *const *const c_void,
    _extra: *const *const c_void,
) {
    let cluster = [cluster_x, cluster_y, cluster_z];
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    call!(
        mgpuLaunchClusterKernel(function, cluster, grid, block, smem, stream, params),
        |runtime| {
            require_trivial(cluster)?;
            let shape = Shape { grid, group: block, local_bytes: smem, is_cooperative: false };
            let parameters = Parameters { values: params, count: None };
            // SAFETY: the caller passes the kernel's arguments.
            unsafe {
                runtime.launcher.launch(
                    function,
                    &shape,
                    runtime.scheduler.stream(stream)?,
                    parameters,
                )
            }
        }
    );
}

/// Unlike the cluster launch, this one takes the grid first.
#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuLaunchKernelCooperative(
    function: KernelHandle,
    grid_x: isize,
    grid_y: isize,
    grid_z: isize,
    cluster_x: isize,
    cluster_y: isize,
    cluster_z: isize,
    block_x: isize,
    block_y: isize,
    block_z: isize,
    smem: i32,
    stream: Handle,
    params: *const *const c_void,
    _extra: *const *const c_void,
) {
    let cluster = [cluster_x, cluster_y, cluster_z];
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    call!(
        mgpuLaunchKernelCooperative(function, grid, cluster, block, smem, stream, params),
        |runtime| {
            if cluster != [0; 3] {
                require_trivial(cluster)?;
            }
            let is_cooperative = grid != [1; 3];
            let shape = Shape { grid, group: block, local_bytes: smem, is_cooperative };
            let parameters = Parameters { values: params, count: None };
            // SAFETY: the caller passes the kernel's arguments.
            unsafe {
                runtime.launcher.launch(
                    function,
                    &shape,
                    runtime.scheduler.stream(stream)?,
                    parameters,
                )
            }
        }
    );
}

fn require_trivial(cluster: [isize; 3]) -> Result<()> {
    if cluster == [1; 3] {
        return Ok(());
    }
    Err(Error::of(
        ErrorKind::Unsupported,
        format!(
            "the cluster {cluster:?} is not supported: Intel devices have no thread-block clusters"
        ),
        "remove `clusters in` from the launch, or make the cluster 1x1x1",
    ))
}
