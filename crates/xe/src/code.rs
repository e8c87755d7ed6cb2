//! Writes the body of a new function.

use std::cell::{RefCell, RefMut};

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, FunctionControl, LinkageType, LoopControl, Op, OpenclStd100Op,
    StorageClass,
};

use crate::Result;
use crate::module::{Function, Id, Instruction, Module, Scalar, encode_string};
use crate::value::Value;

/// The function being written. It holds the module meanwhile, so that values can share it.
pub struct Code {
    pub is_inlined: bool,
    module: RefCell<Module>,
    variables: RefCell<Vec<Instruction>>,
    body: RefCell<Vec<Instruction>>,
}

/// Adds a function to `module`. `write` gets the parameters and gives the value to return.
pub fn define(
    module: &mut Module,
    result_type: Id,
    parameter_types: &[Id],
    control: FunctionControl,
    write: impl for<'a> FnOnce(&'a Code, &[Value<'a>]) -> Result<Option<Value<'a>>>,
) -> Result<Id> {
    let signature = module.intern(Op::TypeFunction, 0, &[&[result_type], parameter_types].concat());
    let id = module.new_id(result_type);
    let mut lines =
        vec![Instruction::new(Op::Function, result_type, id, &[control.bits(), signature])];
    for &parameter_type in parameter_types {
        let parameter = module.new_id(parameter_type);
        lines.push(Instruction::new(Op::FunctionParameter, parameter_type, parameter, &[]));
    }
    let entry = Instruction::new(Op::Label, 0, module.new_id(0), &[]);

    let code = Code {
        is_inlined: control == FunctionControl::INLINE,
        module: RefCell::new(std::mem::take(module)),
        variables: RefCell::default(),
        body: RefCell::default(),
    };
    let parameters: Vec<_> = lines[1..].iter().map(|it| code.value(it.result)).collect();
    match write(&code, &parameters)? {
        Some(result) => code.statement(Op::ReturnValue, &[result.id]),
        None => code.statement(Op::Return, &[]),
    }
    code.statement(Op::FunctionEnd, &[]);

    *module = code.module.into_inner();
    lines.push(entry);
    lines.extend(code.variables.into_inner());
    lines.extend(code.body.into_inner());
    module.functions.push(Function(lines));
    Ok(id)
}

impl Code {
    pub fn module(&self) -> RefMut<'_, Module> {
        self.module.borrow_mut()
    }

    pub fn value(&self, id: Id) -> Value<'_> {
        Value { code: self, id }
    }

    pub fn constant(&self, scalar: Scalar, bits: u64) -> Value<'_> {
        let id = self.module().constant(scalar, bits);
        self.value(id)
    }

    pub fn int(&self, value: u32) -> Value<'_> {
        self.constant(Scalar::Int(32), value.into())
    }

    pub fn long(&self, value: u32) -> Value<'_> {
        self.constant(Scalar::Int(64), value.into())
    }

    pub fn float(&self, value: f32) -> Value<'_> {
        self.constant(Scalar::Float(32), value.to_bits().into())
    }

    pub fn statement(&self, op: Op, operands: &[u32]) {
        self.body.borrow_mut().push(Instruction::new(op, 0, 0, operands));
    }

    pub fn emit(&self, op: Op, result_type: Id, operands: &[u32]) -> Value<'_> {
        let id = self.module().new_id(result_type);
        self.body.borrow_mut().push(Instruction::new(op, result_type, id, operands));
        self.value(id)
    }

    pub fn emit_scalar(&self, op: Op, result: Scalar, operands: &[u32]) -> Value<'_> {
        let result_type = self.module().scalar_type(result);
        self.emit(op, result_type, operands)
    }

    /// One of OpenCL's functions whose result has the type of its first argument.
    pub fn opencl(&self, function: OpenclStd100Op, arguments: &[Value]) -> Value<'_> {
        self.opencl_giving(arguments[0].scalar(), function, arguments)
    }

    pub fn opencl_giving(
        &self,
        result: Scalar,
        function: OpenclStd100Op,
        arguments: &[Value],
    ) -> Value<'_> {
        let name = encode_string("OpenCL.std");
        let mut module = self.module();
        let known = module.head.iter().find(|it| it.is(Op::ExtInstImport) && it.operands == name);
        let set = known.map(|it| it.result).unwrap_or_else(|| {
            let set = module.new_id(0);
            module.head.push(Instruction::new(Op::ExtInstImport, 0, set, &name));
            set
        });
        drop(module);
        let ids = [set, function as u32].into_iter().chain(arguments.iter().map(|it| it.id));
        self.emit_scalar(Op::ExtInst, result, &ids.collect::<Vec<_>>())
    }

    /// A vector of `vector_type`, or the one component if that is a scalar type.
    pub fn compose<'a>(&'a self, vector_type: Id, components: &[Value<'a>]) -> Value<'a> {
        if let [only] = components {
            return *only;
        }
        let ids: Vec<_> = components.iter().map(|it| it.id).collect();
        self.emit(Op::CompositeConstruct, vector_type, &ids)
    }

    /// A pointer to `count` private elements.
    pub fn array(&self, element: Scalar, count: u32) -> Value<'_> {
        let length = self.int(count).id;
        let mut module = self.module();
        let element_type = module.scalar_type(element);
        let array = module.intern(Op::TypeArray, 0, &[element_type, length]);
        let pointer = module.pointer_type(StorageClass::Function, array);
        let id = module.new_id(pointer);
        drop(module);
        let storage = [StorageClass::Function as u32];
        self.variables.borrow_mut().push(Instruction::new(Op::Variable, pointer, id, &storage));
        self.value(id).pointer_to(element)
    }

    /// A pointer to a private copy of `values`, which have one type.
    pub fn array_of(&self, values: &[Value]) -> Value<'_> {
        let array = self.array(values[0].scalar(), values.len() as u32);
        for (value, index) in values.iter().zip(0..) {
            array.at(self.long(index)).store(self.value(value.id));
        }
        array
    }

    /// This thread's place in its subgroup.
    pub fn lane(&self) -> Value<'_> {
        self.input(BuiltIn::SubgroupLocalInvocationId)
    }

    /// A scalar built-in variable, as 32 bits.
    pub fn input(&self, built_in: BuiltIn) -> Value<'_> {
        let variable = input_variable(&mut self.module(), built_in);
        self.value(variable).load().resize(32)
    }

    fn new_label(&self) -> Id {
        self.module().new_id(0)
    }

    fn start_block(&self, label: Id) {
        self.body.borrow_mut().push(Instruction::new(Op::Label, 0, label, &[]));
    }

    pub fn if_else(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let [yes, no, end] = [(); 3].map(|()| self.new_label());
        self.statement(Op::BranchConditional, &[condition.id, yes, no]);
        self.start_block(yes);
        then();
        self.statement(Op::Branch, &[end]);
        self.start_block(no);
        otherwise();
        self.statement(Op::Branch, &[end]);
        self.start_block(end);
    }

    pub fn when(&self, condition: Value, then: impl FnOnce()) {
        self.if_else(condition, then, || ());
    }

    /// A loop that drivers are asked to keep as one. `body` gets the 64-bit counter.
    pub fn repeat<'a>(&'a self, count: u32, body: impl FnOnce(Value<'a>)) {
        let counter = self.array(Scalar::Int(64), 1);
        let [header, test, inside, next, end] = [(); 5].map(|()| self.new_label());
        counter.store(self.long(0));
        self.statement(Op::Branch, &[header]);
        self.start_block(header);
        self.statement(Op::LoopMerge, &[end, next, LoopControl::DONT_UNROLL.bits()]);
        self.statement(Op::Branch, &[test]);
        self.start_block(test);
        let index = counter.load();
        self.statement(Op::BranchConditional, &[index.below(count).id, inside, end]);
        self.start_block(inside);
        body(index);
        self.statement(Op::Branch, &[next]);
        self.start_block(next);
        counter.store(index + 1);
        self.statement(Op::Branch, &[header]);
        self.start_block(end);
    }
}

/// Declares the variable unless the module has it, and lists it in every kernel's interface.
fn input_variable(module: &mut Module, built_in: BuiltIn) -> Id {
    let known = module.decorations(Decoration::BuiltIn).find(|it| it.operand(2) == built_in as u32);
    let variable = known.map(|it| it.operand(0)).unwrap_or_else(|| {
        let int = module.scalar_type(Scalar::Int(32));
        let pointer = module.pointer_type(StorageClass::Input, int);
        let variable = module.add_global(Op::Variable, pointer, &[StorageClass::Input as u32]);
        module.declare(Op::Decorate, &[variable, Decoration::BuiltIn as u32, built_in as u32]);
        module.declare(Op::Decorate, &[variable, Decoration::Constant as u32]);
        let mut linkage = vec![variable, Decoration::LinkageAttributes as u32];
        linkage.extend(encode_string(&format!("__spirv_BuiltIn{built_in:?}")));
        linkage.push(LinkageType::Import as u32);
        module.declare(Op::Decorate, &linkage);
        module.require(Capability::Linkage);
        variable
    });
    module.add_to_interfaces(variable);
    variable
}
