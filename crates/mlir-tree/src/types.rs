//! Types as text, with views of the kinds that rewrites take apart.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::scan::{self, between};

/// A type as MLIR prints it. Equal types have equal text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(Arc<str>);

#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub shape: Vec<usize>,
    pub element: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MemRef {
    /// `None` if it is unranked; a size is `None` if it is dynamic.
    pub shape: Option<Vec<Option<u64>>>,
    pub element: Type,
    pub layout: Option<String>,
    pub space: Option<String>,
}

impl Type {
    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn integer(bits: u32) -> Type {
        format!("i{bits}").into()
    }

    pub fn function(inputs: &[Type], results: &[Type]) -> Type {
        format!("({}) -> ({})", join(inputs), join(results)).into()
    }

    pub fn integer_bits(&self) -> Option<u32> {
        self.0.trim_start_matches(['s', 'u']).strip_prefix('i')?.parse().ok()
    }

    pub fn float_bits(&self) -> Option<u32> {
        match self.text() {
            "bf16" => Some(16),
            "tf32" => Some(19),
            text => text.strip_prefix('f')?.split('E').next()?.parse().ok(),
        }
    }

    /// The width of an integer, an index or a float.
    pub fn bits(&self) -> Option<u32> {
        self.integer_bits().or(self.float_bits()).or((self == "index").then_some(64))
    }

    /// The type of a complex number's parts.
    pub fn as_complex(&self) -> Option<Type> {
        between(&self.0, "complex<", ">").map(Type::from)
    }

    /// `None` for a scalable vector too.
    pub fn as_vector(&self) -> Option<Vector> {
        let (sizes, element) = split_shape(between(&self.0, "vector<", ">")?);
        let shape = sizes.into_iter().map(|size| size.parse().ok()).collect::<Option<_>>()?;
        (!element.starts_with('[')).then(|| Vector { shape, element: element.into() })
    }

    /// A vector's element type, or else the type itself.
    pub fn scalar(&self) -> Type {
        self.as_vector().map_or_else(|| self.clone(), |vector| vector.element)
    }

    /// The type with `element` in place of its [`Type::scalar`].
    pub fn with_scalar(&self, element: impl Into<Type>) -> Type {
        match self.as_vector() {
            Some(vector) => Vector { element: element.into(), ..vector }.into(),
            None => element.into(),
        }
    }

    pub fn is_memref(&self) -> bool {
        self.0.starts_with("memref<")
    }

    pub fn is_tensor(&self) -> bool {
        self.0.starts_with("tensor<")
    }

    pub fn as_memref(&self) -> Option<MemRef> {
        let items = scan::items(between(&self.0, "memref<", ">")?);
        let (sizes, element) = split_shape(items.first()?);
        let shape = (sizes != ["*"]).then(|| sizes.iter().map(|size| size.parse().ok()).collect());
        let is_layout =
            |text: &&str| ["strided<", "affine_map<", "#map"].iter().any(|it| text.starts_with(it));
        let layout = items.get(1).copied().filter(is_layout);
        let space = items.get(1 + usize::from(layout.is_some())).copied();
        Some(MemRef {
            shape,
            element: element.into(),
            layout: layout.map(Into::into),
            space: space.map(Into::into),
        })
    }

    /// The inputs and the results of a builtin or an LLVM function type.
    pub fn as_function(&self) -> Option<(Vec<Type>, Vec<Type>)> {
        if let Some(content) = between(&self.0, "!llvm.func<", ">") {
            let (result, inputs) = content.split_at(scan::extent(content, b"(")?);
            let inputs = scan::items(&inputs[1.min(inputs.len())..]);
            let results = Some(result.trim()).filter(|&it| it != "void").map(llvm_member);
            return Some((inputs.into_iter().map(llvm_member).collect(), Vec::from_iter(results)));
        }
        let content = self.0.strip_prefix('(')?;
        let (inputs, rest) = content.split_at(scan::extent(content, b"")?);
        let results = rest.strip_prefix(") -> ")?;
        let list = |text| scan::items(text).into_iter().map(Type::from).collect();
        Some((list(inputs), list(results.strip_prefix('(').unwrap_or(results))))
    }

    /// The address space of an LLVM pointer.
    pub fn pointer_space(&self) -> Option<u32> {
        match self.0.strip_prefix("!llvm.ptr")? {
            "" => Some(0),
            space => between(space, "<", ">")?.parse().ok(),
        }
    }

    pub fn pointer(space: u32) -> Type {
        if space == 0 { "!llvm.ptr".into() } else { format!("!llvm.ptr<{space}>").into() }
    }

    /// The length and the element of an LLVM array.
    pub fn as_array(&self) -> Option<(usize, Type)> {
        let (length, element) = between(&self.0, "!llvm.array<", ">")?.split_once(" x ")?;
        Some((length.parse().ok()?, llvm_member(element)))
    }

    /// The members of an LLVM struct.
    pub fn as_struct(&self) -> Option<Vec<Type>> {
        let content = between(&self.0, "!llvm.struct<", ">")?;
        let members = content.get(scan::extent(content, b"(")? + 1..)?;
        Some(scan::items(members).into_iter().map(llvm_member).collect())
    }

    /// The type with each memref in it, also one in a function type or a wrapper, changed.
    pub fn map_memrefs(&self, change: &impl Fn(MemRef) -> MemRef) -> Type {
        let text = self.text();
        let (mut changed, mut copied) = (String::new(), 0);
        for name in scan::names(text) {
            if name.start < copied || &text[name.clone()] != "memref" {
                continue;
            }
            let content = text.get(name.end + 1..).and_then(|rest| scan::extent(rest, b""));
            let whole = content.and_then(|length| text.get(name.start..name.end + length + 2));
            if let Some((whole, mut memref)) =
                whole.and_then(|whole| Some((whole, Type::from(whole).as_memref()?)))
            {
                memref.element = memref.element.map_memrefs(change);
                changed.push_str(&text[copied..name.start]);
                changed.push_str(Type::from(change(memref)).text());
                copied = name.start + whole.len();
            }
        }
        if copied == 0 { self.clone() } else { (changed + &text[copied..]).into() }
    }
}

impl Vector {
    pub fn lanes(&self) -> usize {
        self.shape.iter().product()
    }
}

impl MemRef {
    /// The number of elements, if the shape is static.
    pub fn element_count(&self) -> Option<u64> {
        self.shape.as_ref()?.iter().try_fold(1u64, |count, size| count.checked_mul((*size)?))
    }

    pub fn rank(&self) -> Option<usize> {
        self.shape.as_ref().map(Vec::len)
    }
}

/// Inside an LLVM type, other LLVM types go without their prefix.
fn llvm_member(text: &str) -> Type {
    let is_llvm = ["ptr", "struct<", "array<"].iter().any(|name| text.starts_with(name));
    if is_llvm { format!("!llvm.{text}").into() } else { text.into() }
}

fn split_shape(mut text: &str) -> (Vec<&str>, &str) {
    let mut sizes = Vec::new();
    while text.starts_with(|first: char| first.is_ascii_digit() || first == '?' || first == '*')
        && let Some((size, rest)) = text.split_once('x')
    {
        sizes.push(size);
        text = rest;
    }
    (sizes, text)
}

fn join(types: &[Type]) -> String {
    types.iter().map(Type::text).collect::<Vec<_>>().join(", ")
}

impl From<Vector> for Type {
    fn from(vector: Vector) -> Self {
        let sizes: String = vector.shape.iter().map(|size| format!("{size}x")).collect();
        format!("vector<{sizes}{}>", vector.element).into()
    }
}

impl From<MemRef> for Type {
    fn from(memref: MemRef) -> Self {
        let size = |size: &Option<u64>| size.map_or("?x".into(), |size| format!("{size}x"));
        let sizes = memref.shape.map_or("*x".into(), |it| it.iter().map(size).collect::<String>());
        let rest = [memref.layout, memref.space].into_iter().flatten();
        let rest: String = rest.map(|item| format!(", {item}")).collect();
        format!("memref<{sizes}{}{rest}>", memref.element).into()
    }
}

impl From<&str> for Type {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Type {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&Type> for Type {
    fn from(value: &Type) -> Self {
        value.clone()
    }
}

impl PartialEq<str> for Type {
    fn eq(&self, text: &str) -> bool {
        self.text() == text
    }
}

impl PartialEq<&str> for Type {
    fn eq(&self, text: &&str) -> bool {
        self.text() == *text
    }
}

impl Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
