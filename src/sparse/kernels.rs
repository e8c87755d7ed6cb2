//! The modules made from `kernels/sparse_*.cl`, and which one serves a product.

use super::types::{Types, ValueType};
use crate::backend::DeviceKind;
use crate::runtime::programs::OwnModule;

macro_rules! module {
    ($name:literal) => {{
        static MODULE: OwnModule =
            OwnModule::new(include_bytes!(concat!("../../kernels/spirv/sparse_", $name, ".spv")));
        &MODULE
    }};
}

pub fn layout() -> &'static OwnModule {
    module!("layout")
}

pub fn general(value_type: ValueType) -> &'static OwnModule {
    match value_type.accumulator() {
        ValueType::F64 => module!("general_f64"),
        ValueType::I32 => module!("general_integers"),
        _ => module!("general_floats"),
    }
}

pub fn tuned_csr(types: Types, device: DeviceKind) -> Option<&'static OwnModule> {
    match (types.factors, device) {
        (ValueType::F32, DeviceKind::Cpu) => Some(module!("csr_cpu_f32")),
        (ValueType::F64, DeviceKind::Cpu) => Some(module!("csr_cpu_f64")),
        (ValueType::F32, DeviceKind::Gpu) => Some(module!("csr_gpu_f32")),
        (ValueType::F64, DeviceKind::Gpu) => Some(module!("csr_gpu_f64")),
        _ => None,
    }
}

pub fn scatter(types: Types) -> &'static OwnModule {
    match types.factors.accumulator() {
        ValueType::F64 => module!("scatter_cpu_f64"),
        ValueType::I32 => module!("scatter_cpu_integers"),
        _ => module!("scatter_cpu_floats"),
    }
}

pub fn dense_row_spgemm(types: Types, device: DeviceKind) -> Option<&'static OwnModule> {
    match (types.factors, device) {
        (ValueType::F32, DeviceKind::Cpu) => Some(module!("spgemm_cpu_f32")),
        (ValueType::F64, DeviceKind::Cpu) => Some(module!("spgemm_cpu_f64")),
        _ => None,
    }
}

pub fn hashed_spgemm(types: Types) -> &'static OwnModule {
    match types.factors.accumulator() {
        ValueType::F64 => module!("spgemm_f64"),
        ValueType::I32 => module!("spgemm_integers"),
        _ => module!("spgemm_floats"),
    }
}
