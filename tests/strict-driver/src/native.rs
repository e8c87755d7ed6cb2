//! Native binaries: an ELF header like a real one's, then what the CPU driver built.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::settings::SETTINGS;

const HEADER_SIZE: usize = 64;
const EM_INTELGT: u8 = 205;

#[derive(Hash, BorshSerialize, BorshDeserialize)]
pub struct Binary {
    pub device_id: u32,
    pub flags: String,
    /// Kept for the kernels' signatures.
    pub spirv: Vec<u8>,
    pub program: Vec<u8>,
    pub local_memory: Vec<(String, u32)>,
}

fn header() -> [u8; HEADER_SIZE] {
    let mut header = [0; HEADER_SIZE];
    // 64-bit, little-endian, version 1; a relocatable file with no sections.
    header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    (header[16], header[18], header[20]) = (1, EM_INTELGT, 1);
    (header[52], header[58]) = (HEADER_SIZE as u8, 64);
    header
}

impl Binary {
    pub fn to_bytes(&self) -> Vec<u8> {
        borsh::to_vec(&(header(), self.checksum(), self)).unwrap()
    }

    /// Takes one binary, or an archive with one for this device. The error is the build log.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, &'static str> {
        if !bytes.starts_with(b"!<arch>\n") {
            return Self::from_elf(bytes);
        }
        let mut archive = ar::Archive::new(bytes);
        while let Some(Ok(mut member)) = archive.next_entry() {
            let mut content = Vec::new();
            if member.read_to_end(&mut content).is_ok()
                && let Ok(binary) = Self::from_elf(&content)
            {
                return Ok(binary);
            }
        }
        Err("the archive holds no binary for this device")
    }

    fn from_elf(bytes: &[u8]) -> Result<Self, &'static str> {
        let body = bytes.strip_prefix(&header()).ok_or("this is not a binary of this driver")?;
        match <(u64, Self)>::deserialize(&mut &*body) {
            Ok((checksum, binary)) if checksum == binary.checksum() => {
                let fits = binary.device_id == SETTINGS.device_id;
                fits.then_some(binary).ok_or("the binary was built for another device")
            }
            _ => Err("the binary is damaged"),
        }
    }

    fn checksum(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}
