//! Whether this process can open an Intel GPU's device file.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::error::Error;

const INTEL_VENDOR: &str = "0x8086";

/// What keeps a GPU driver from every Intel GPU, if anything here does.
pub fn obstacle() -> Option<Error> {
    let open = |node: &Path| File::options().read(true).write(true).open(node).map(drop);
    obstacle_under(Path::new("/"), open)
}

fn obstacle_under(root: &Path, open: impl Fn(&Path) -> io::Result<()>) -> Option<Error> {
    // Under WSL the GPU is reached through /dev/dxg, and has no render node.
    if root.join("dev/dxg").exists() {
        return None;
    }
    // A container sees the host's GPUs here, even those that it was not given.
    let known = fs::read_dir(root.join("sys/class/drm")).into_iter().flatten().flatten();
    let mut nodes: Vec<_> = known
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("renderD"))
        .filter(|entry| {
            fs::read_to_string(entry.path().join("device/vendor"))
                .is_ok_and(|id| id.trim() == INTEL_VENDOR)
        })
        .map(|entry| root.join("dev/dri").join(entry.file_name()))
        .collect();
    nodes.sort();

    let mut failures = Vec::new();
    for node in &nodes {
        failures.push((node.display(), open(node).err()?));
    }
    let denied = failures.iter().find(|(_, error)| error.kind() == io::ErrorKind::PermissionDenied);
    Some(match (denied, failures.first()) {
        (Some((node, _)), _) => Error::new(
            format!("no permission to open {node}"),
            "join the group that owns it (usermod -aG render $USER) and log in again; give a \
             container that group with --group-add",
        ),
        (None, Some((node, error))) => Error::new(
            format!("there is an Intel GPU, but {node} cannot be opened: {error}"),
            "start the container with --device /dev/dri",
        ),
        (None, None) => Error::new(
            "the driver is installed, but the kernel shows no Intel GPU in /dev/dri",
            "if the machine has one, check in dmesg that the i915 or xe module has taken it",
        ),
    })
}

#[cfg(test)]
mod tests {
    use io::ErrorKind::{NotFound, PermissionDenied};

    use super::*;

    /// Each GPU has a vendor, and the way in which opening it fails.
    fn cause(gpus: &[(&str, Option<io::ErrorKind>)]) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        for (number, (vendor, _)) in gpus.iter().enumerate() {
            let device = root.path().join(format!("sys/class/drm/renderD{number}/device"));
            fs::create_dir_all(&device).unwrap();
            fs::write(device.join("vendor"), format!("{vendor}\n")).unwrap();
        }
        let open = |node: &Path| {
            let number = (0..gpus.len()).find(|it| node.ends_with(format!("dev/dri/renderD{it}")));
            gpus[number.unwrap()].1.map_or(Ok(()), |kind| Err(kind.into()))
        };
        obstacle_under(root.path(), open).map(|error| error.to_string())
    }

    #[test]
    fn each_obstacle_is_told_apart() {
        assert!(cause(&[]).unwrap().contains("no Intel GPU"));
        assert!(cause(&[("0x10de", None)]).unwrap().contains("no Intel GPU"));
        assert!(cause(&[(INTEL_VENDOR, Some(NotFound))]).unwrap().contains("cannot be opened"));
        let denied =
            cause(&[(INTEL_VENDOR, Some(NotFound)), (INTEL_VENDOR, Some(PermissionDenied))])
                .unwrap();
        assert!(denied.starts_with("no permission") && denied.ends_with("/dev/dri/renderD1"));
        assert_eq!(cause(&[(INTEL_VENDOR, Some(PermissionDenied)), (INTEL_VENDOR, None)]), None);
    }
}
