//! A function that is ready to be called, and its place in the cache.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use mgpu_lower::{Device, Lowered, Program, Request, Toolchain};
use mlir_tree::Type;

use crate::source::Source;

/// A program that lowers faster than this is not worth the room.
const WORTH_KEEPING: Duration = Duration::from_millis(1000);

pub struct Callable {
    pub signature: Type,
    pub text: String,
    pub weights: Arc<Vec<u8>>,
}

/// All that the result depends on. A rebuilt tool has another size or time.
pub fn key(source: &Source, toolchain: &Toolchain, request: Request) -> [u8; 32] {
    let stamp = |path: &Path| fs::metadata(path).ok().map(|it| (it.len(), it.modified().ok()));
    let tools = [env::current_exe().unwrap_or_default(), toolchain.mlir_opt.clone()]
        .map(|it| (stamp(&it), it));
    let choices =
        (request.pipeline as u8, request.skipped, request.entry, toolchain.device() == Device::Cpu);
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{tools:?} {choices:?} {:?}\0", source.name).as_bytes());
    hasher.update(&source.bytes).finalize().into()
}

impl Callable {
    pub fn new(signature: Type, Lowered { text, weights, .. }: Lowered) -> Callable {
        Callable { signature, text, weights }
    }

    pub fn from_cache(key: [u8; 32]) -> Option<Callable> {
        let mut stored = mgpu_oneapi::read_cache(key)?;
        let mut parts = stored.splitn(3, |&byte| byte == 0).map(std::str::from_utf8);
        let (signature, text) = (parts.next()?.ok()?.to_owned(), parts.next()?.ok()?.to_owned());
        stored.drain(..(signature.len() + text.len() + 2).min(stored.len()));
        Some(Callable { signature: signature.into(), text, weights: stored.into() })
    }

    pub fn lower(
        toolchain: &Toolchain,
        program: &Program,
        signature: Type,
        request: Request,
        key: [u8; 32],
    ) -> Result<Callable> {
        let began = Instant::now();
        let callable = Callable::new(signature, mgpu_lower::lower(toolchain, program, request)?);
        if began.elapsed() > WORTH_KEEPING {
            // MLIR prints no NUL.
            let parts =
                [callable.signature.text().as_bytes(), callable.text.as_bytes(), &callable.weights];
            mgpu_oneapi::write_cache(key, &parts.join(&0));
        }
        Ok(callable)
    }
}
