//! The size, alignment and name of each type.

use foldhash::HashMap;
use rspirv::spirv::{Capability, FPEncoding, Op, StorageClass};

use super::grammar::Instruction;
use super::index::Index;
use super::{Error, Result};

/// How a type lies in a device's memory. Sizes saturate.
#[derive(Clone, Copy)]
pub struct Layout {
    pub bytes: u64,
    alignment: u64,
}

pub struct Types<'a> {
    index: &'a Index<'a>,
    layouts: HashMap<u32, Layout>,
}

impl<'a> Types<'a> {
    /// Types come before their users, so one pass lays them all out, with no recursion.
    pub fn read(index: &'a Index<'a>) -> Result<Self> {
        let mut types = Types { index, layouts: HashMap::default() };
        for declaration in index.instructions() {
            if declaration.is(Op::TypeVector) {
                types.check_lanes(declaration)?;
            }
            if let Some(layout) = types.lay_out(declaration) {
                types.layouts.insert(declaration.word(1), layout);
            }
        }
        Ok(types)
    }

    /// `None` for a type with no size, such as an image.
    pub fn layout(&self, id: u32) -> Option<Layout> {
        self.layouts.get(&id).copied()
    }

    fn lay_out(&self, declaration: Instruction) -> Option<Layout> {
        let natural = |bytes: u64| Layout { bytes, alignment: bytes.max(1) };
        let (inner, count) = (declaration.word(2), declaration.word(3));
        Some(match declaration.op()? {
            Op::TypeBool => natural(1),
            Op::TypeInt | Op::TypeFloat => {
                natural(u64::from(inner.div_ceil(8)).next_power_of_two())
            }
            Op::TypePointer | Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => natural(8),
            Op::TypeVector => {
                let lanes = u64::from(count).next_power_of_two();
                natural(self.layout(inner)?.bytes.saturating_mul(lanes))
            }
            Op::TypeArray => {
                let element = self.layout(inner)?;
                Layout {
                    bytes: element.bytes.saturating_mul(self.index.integer(count)?),
                    ..element
                }
            }
            Op::TypeStruct => self.lay_out_struct(declaration)?,
            _ => return None,
        })
    }

    fn lay_out_struct(&self, declaration: Instruction) -> Option<Layout> {
        let align = |bytes: u64, to| bytes.checked_next_multiple_of(to).unwrap_or(u64::MAX);
        let packed = self.index.marks(declaration.word(1)).packed;
        let (mut bytes, mut alignment) = (0, 1);
        for &member in declaration.words_from(2) {
            let member = self.layout(member)?;
            if !packed {
                bytes = align(bytes, member.alignment);
                alignment = alignment.max(member.alignment);
            }
            bytes = bytes.saturating_add(member.bytes);
        }
        Some(Layout { bytes: align(bytes, alignment), alignment })
    }

    /// LLVM emits vectors of any length, and the driver then crashes on the whole module.
    fn check_lanes(&self, vector: Instruction) -> Result<()> {
        if matches!(vector.word(3), 2 | 3 | 4 | 8 | 16)
            || self.index.declares(Capability::VectorAnyINTEL)
            || self.index.declares(Capability::LongVectorEXT)
        {
            return Ok(());
        }
        let id = vector.word(1);
        let user = match self.kernel_taking(id) {
            Some(kernel) => format!("kernel `{kernel}` has a parameter of type"),
            None => "the SPIR-V module uses the type".into(),
        };
        Err(Error(format!(
            "{user} {}, and devices have only vectors of 2, 3, 4, 8 or 16 lanes",
            self.name(id)
        )))
    }

    fn kernel_taking(&self, type_id: u32) -> Option<String> {
        let parameter = (self.index.instructions())
            .find(|it| it.is(Op::FunctionParameter) && it.word(1) == type_id)?;
        let mut functions = self.index.functions.iter();
        let (&function, _) = functions.find(|(_, it)| it.extent.contains(&parameter.start))?;
        let entry = (self.index.instructions())
            .find(|it| it.is(Op::EntryPoint) && it.word(2) == function)?;
        Some(entry.string(3))
    }

    /// A short name in MLIR's style.
    pub fn name(&self, id: u32) -> String {
        let Some(declaration) = self.index.definition(id) else {
            return "unknown type".into();
        };
        let (inner, count) = (declaration.word(2), declaration.word(3));
        match declaration.op() {
            Some(Op::TypeVector) => format!("vector<{count}x{}>", self.scalar_name(inner)),
            Some(Op::TypePointer | Op::TypeUntypedPointerKHR) => {
                format!("{} pointer", storage_name(inner))
            }
            Some(Op::TypeStruct) if (3..=6).contains(&declaration.words.len()) => {
                let members = declaration.words_from(2).iter();
                let members: Vec<_> = members.map(|&member| self.scalar_name(member)).collect();
                format!("struct<{}>", members.join(", "))
            }
            _ => self.scalar_name(id),
        }
    }

    fn scalar_name(&self, id: u32) -> String {
        let declaration = self.index.definition(id);
        match declaration.and_then(|it| Some((it.op()?, it.words_from(2)))) {
            Some((Op::TypeBool, _)) => "i1".into(),
            Some((Op::TypeInt, [bits, ..])) => format!("i{bits}"),
            Some((Op::TypeFloat, &[16, encoding]))
                if encoding == FPEncoding::BFloat16KHR as u32 =>
            {
                "bf16".into()
            }
            Some((Op::TypeFloat, [bits, ..])) => format!("f{bits}"),
            Some((op, _)) => format!("{op:?}").trim_start_matches("Type").to_lowercase(),
            None => "unknown type".into(),
        }
    }
}

fn storage_name(class: u32) -> String {
    match StorageClass::from_u32(class) {
        Some(StorageClass::CrossWorkgroup) => "global".into(),
        Some(StorageClass::UniformConstant) => "constant".into(),
        Some(StorageClass::Workgroup) => "local".into(),
        Some(StorageClass::Function) => "private".into(),
        Some(StorageClass::Generic) => "generic".into(),
        Some(other) => format!("{other:?}"),
        None => format!("storage class {class}"),
    }
}
