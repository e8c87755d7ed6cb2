//! Each kernel's signature, and what it needs from a device.

use foldhash::{HashMap, HashSet};
use rspirv::spirv::{ExecutionMode, Op, OpenclStd100Op, StorageClass};

use super::grammar::Instruction;
use super::index::Index;
use super::operands::is_variable;
use super::types::Types;
use super::usage::{Usage, opencl_instruction, visit_inputs};
use super::{Error, Result};

/// An entry point. What it reaches includes the functions that it calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub required_block: Option<[u32; 3]>,
    pub required_subgroup: Option<u32>,
    /// The Workgroup variables that it reaches, the dynamic one aside.
    pub static_local_bytes: u64,
    /// Whether it reaches the variable behind `gpu.dynamic_shared_memory`.
    pub uses_dynamic_local_memory: bool,
    pub prints: bool,
    /// Whether it may reach memory that none of its pointer arguments points into.
    pub follows_stored_pointers: bool,
    /// The imports that it reaches and no driver provides, sorted.
    pub imports: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub kind: ParameterKind,
    /// False if the value cannot affect the kernel, so that it may be anything.
    pub used: bool,
    /// Such as `f32`, `vector<3xf32>` or `global pointer`.
    pub type_name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ParameterKind {
    /// A scalar, a vector or a `ByVal` struct. The host stores three lanes where a device has four.
    Value { host_bytes: u32, device_bytes: u32 },
    /// A struct or an array passed directly, as `complex<f32>` is. It crashes Intel's CPU driver.
    Aggregate { bytes: u32 },
    /// A pointer to global or constant memory.
    Pointer,
    /// A pointer to workgroup memory, which is bound by size.
    LocalPointer,
    /// A type that a launch cannot pass, by name.
    Unsupported(String),
}

/// Kernels can share functions, so walking from each is quadratic at worst. The walks and
/// their results may cost this much for each word of the module. A byte of result costs 1.
const WORK_PER_WORD: usize = 64;
const WORK_PER_STEP: usize = 32;
/// What a module of any size may cost besides.
const BASE_WORK: usize = 1 << 24;

pub fn read(index: &Index, types: &Types) -> Result<Vec<Kernel>> {
    let mut reader = Reader {
        index,
        types,
        usage: Usage::analyse(index),
        graph: Graph::build(index),
        work_left: WORK_PER_WORD * index.words.len() + BASE_WORK,
    };
    let requirements = requirements(index)?;
    let mut kernels = Vec::new();
    let mut names = HashSet::default();
    for entry in index.instructions().filter(|it| it.is(Op::EntryPoint)) {
        let function = entry.word(2);
        let mut kernel = requirements.get(&function).cloned().unwrap_or_default();
        kernel.name = entry.string(3);
        if !names.insert(kernel.name.clone()) {
            return Err(entry.damaged(format_args!("repeats the kernel name `{}`", kernel.name)));
        }
        kernel.parameters = reader.parameters(entry)?;
        reader.add_needs(&mut kernel, function)?;
        kernels.push(kernel);
    }
    Ok(kernels)
}

/// For each function with execution modes, a kernel that holds only those.
fn requirements(index: &Index) -> Result<HashMap<u32, Kernel>> {
    let mut kernels: HashMap<u32, Kernel> = HashMap::default();
    for mode in index.instructions() {
        if !matches!(mode.op(), Some(Op::ExecutionMode | Op::ExecutionModeId)) {
            continue;
        }
        let kernel = kernels.entry(mode.word(1)).or_default();
        let constant = |id| index.integer(id).and_then(|value| u32::try_from(value).ok());
        match (ExecutionMode::from_u32(mode.word(2)), mode.words_from(3)) {
            (Some(ExecutionMode::LocalSize), &[x, y, z]) => kernel.required_block = Some([x, y, z]),
            (Some(ExecutionMode::LocalSizeId), &[x, y, z]) => {
                if let (Some(x), Some(y), Some(z)) = (constant(x), constant(y), constant(z)) {
                    kernel.required_block = Some([x, y, z]);
                }
            }
            (Some(ExecutionMode::SubgroupSize), &[size]) => kernel.required_subgroup = Some(size),
            (
                Some(
                    ExecutionMode::LocalSize
                    | ExecutionMode::LocalSizeId
                    | ExecutionMode::SubgroupSize,
                ),
                _,
            ) => return Err(mode.damaged("has the wrong number of operands")),
            _ => {}
        }
    }
    Ok(kernels)
}

/// Which functions, global variables and constants each of them refers to.
#[derive(Default)]
struct Graph {
    references: HashMap<u32, Vec<u32>>,
    printers: HashSet<u32>,
    pointer_followers: HashSet<u32>,
}

impl Graph {
    fn build(index: &Index) -> Self {
        let pointer_followers = super::stored_pointers::find(index);
        let mut graph = Graph { pointer_followers, ..Graph::default() };
        let mut function = None;
        for instruction in index.instructions() {
            if instruction.is(Op::Function) {
                function = instruction.result();
            }
            let Some(owner) = function.or(instruction.result_type().and(instruction.result()))
            else {
                continue;
            };
            if opencl_instruction(index, instruction) == Some(OpenclStd100Op::printf) {
                graph.printers.insert(owner);
            }
            visit_inputs(index, instruction, |id| {
                if index.definition(id).is_some_and(may_lead_to_a_need) {
                    graph.references.entry(owner).or_default().push(id);
                }
            });
        }
        for references in graph.references.values_mut() {
            let mut seen = HashSet::default();
            references.retain(|&id| seen.insert(id));
        }
        graph
    }
}

fn may_lead_to_a_need(definition: Instruction) -> bool {
    (is_variable(definition) && definition.word(3) != StorageClass::Function as u32)
        || matches!(
            definition.op(),
            Some(
                Op::Function
                    | Op::ConstantComposite
                    | Op::ConstantFunctionPointerINTEL
                    | Op::SpecConstantComposite
                    | Op::SpecConstantOp
            )
        )
}

struct Reader<'a> {
    index: &'a Index<'a>,
    types: &'a Types<'a>,
    usage: Usage,
    graph: Graph,
    work_left: usize,
}

impl Reader<'_> {
    fn spend(&mut self, work: usize) -> Result<()> {
        self.work_left = self.work_left.checked_sub(work).ok_or_else(|| {
            Error(
                "the SPIR-V module has too many kernels that share too much code; split it into \
                 several modules"
                    .into(),
            )
        })?;
        Ok(())
    }

    fn parameters(&mut self, entry: Instruction) -> Result<Vec<Parameter>> {
        let function = (self.index.functions.get(&entry.word(2)))
            .filter(|function| function.entry.is_some())
            .ok_or_else(|| entry.damaged("names a function with no body"))?;
        self.spend(function.parameters.len() * size_of::<Parameter>())?;
        Ok(function.parameters.iter().map(|&id| self.parameter(id)).collect())
    }

    fn parameter(&self, id: u32) -> Parameter {
        let declared = self.index.type_of(id);
        let by_value =
            declared.filter(|it| it.is(Op::TypePointer) && self.index.marks(id).by_value);
        let type_id = match by_value {
            Some(pointer) => pointer.word(3),
            None => declared.map_or(0, |it| it.word(1)),
        };
        let kind = match by_value {
            Some(_) => self
                .bytes(type_id)
                .map(|bytes| ParameterKind::Value { host_bytes: bytes, device_bytes: bytes }),
            None => declared.and_then(|it| self.kind(it)),
        };
        let type_name = self.types.name(type_id);
        Parameter {
            kind: kind.unwrap_or_else(|| ParameterKind::Unsupported(type_name.clone())),
            used: self.usage.is_used(id),
            type_name,
        }
    }

    fn bytes(&self, type_id: u32) -> Option<u32> {
        let bytes = u32::try_from(self.types.layout(type_id)?.bytes).ok();
        bytes.filter(|&bytes| bytes > 0)
    }

    fn kind(&self, declared: Instruction) -> Option<ParameterKind> {
        use StorageClass::*;
        let bytes = self.bytes(declared.word(1))?;
        let value = |host_bytes| ParameterKind::Value { host_bytes, device_bytes: bytes };
        match declared.op()? {
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => Some(value(bytes)),
            Op::TypeVector => {
                // The host packs lanes narrower than a byte, and a device does not.
                let lane = (self.index.definition(declared.word(2)))
                    .filter(|lane| lane.is(Op::TypeInt) || lane.is(Op::TypeFloat))
                    .filter(|lane| matches!(lane.word(2), 8 | 16 | 32 | 64))?;
                Some(value(lane.word(2) / 8 * declared.word(3)))
            }
            Op::TypeStruct | Op::TypeArray => Some(ParameterKind::Aggregate { bytes }),
            Op::TypePointer | Op::TypeUntypedPointerKHR => {
                match StorageClass::from_u32(declared.word(2))? {
                    CrossWorkgroup | UniformConstant | Generic | DeviceOnlyALTERA
                    | HostOnlyALTERA => Some(ParameterKind::Pointer),
                    Workgroup => Some(ParameterKind::LocalPointer),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Records in `kernel` what its function reaches.
    fn add_needs(&mut self, kernel: &mut Kernel, function: u32) -> Result<()> {
        let mut seen = HashSet::from_iter([function]);
        let mut pending = vec![function];
        while let Some(id) = pending.pop() {
            let references = self.graph.references.get(&id).map_or(&[][..], Vec::as_slice);
            pending.extend(references.iter().filter(|&&next| seen.insert(next)));
            self.spend(WORK_PER_STEP * (1 + references.len()))?;

            kernel.prints |= self.graph.printers.contains(&id);
            kernel.follows_stored_pointers |= self.graph.pointer_followers.contains(&id);
            let marks = self.index.marks(id);
            if let Some(bytes) = self.local_variable_bytes(id) {
                if marks.dynamic_local {
                    kernel.uses_dynamic_local_memory = true;
                    continue;
                }
                kernel.static_local_bytes = kernel.static_local_bytes.saturating_add(bytes);
            }
            if let Some(import) = marks.import.filter(|_| !marks.built_in) {
                let name = import.string(3);
                self.spend(name.len() + size_of::<String>())?;
                if name == "printf" || name.starts_with("_Z6printf") || name.contains("ocl_printf")
                {
                    kernel.prints = true;
                } else if !drivers_provide(&name) {
                    kernel.imports.push(name);
                }
            }
        }
        kernel.imports.sort_unstable();
        kernel.imports.dedup();
        Ok(())
    }

    fn local_variable_bytes(&self, id: u32) -> Option<u64> {
        let variable = (self.index.definition(id))
            .filter(|&it| is_variable(it) && it.word(3) == StorageClass::Workgroup as u32)?;
        let data_type = match variable.op()? {
            Op::Variable => self.index.type_of(id)?.word(3),
            _ => variable.word(4),
        };
        Some(self.types.layout(data_type).map_or(0, |layout| layout.bytes))
    }
}

/// Whether an import is one of the built-ins that drivers resolve. OpenCL C's have mangled names.
fn drivers_provide(name: &str) -> bool {
    const PREFIXES: [&str; 9] = [
        "_Z",
        "__builtin_",
        "__spirv_",
        "__to_",
        "__translate_sampler_initializer",
        "intel_",
        "llvm.",
        "spirv.",
        "sub_group_",
    ];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
