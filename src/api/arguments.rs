//! What a launch can pass, and how each is held against the kernel's signature.

use std::ffi::c_void;
use std::fmt;

use bytemuck::Pod;

use super::{Buffer, Stream, View, ViewMut};
use crate::backend::Address;
use crate::error::Result;
use crate::spirv::{Parameter, ParameterKind};

/// A parameter's type, or an argument's, as far as the two can be compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Pointer,
    Local,
    /// SPIR-V does not tell signed integers from unsigned ones.
    Number {
        is_float: bool,
        bytes: usize,
        lanes: usize,
    },
    /// Any value of this size.
    Bytes(usize),
    /// Of a native binary, whose signature has only sizes.
    Unknown(usize),
}

impl Class {
    pub(super) fn of(parameter: &Parameter) -> Self {
        let bytes = match parameter.kind {
            ParameterKind::Pointer => return Self::Pointer,
            ParameterKind::LocalPointer => return Self::Local,
            ParameterKind::Value { host_bytes: bytes, .. } | ParameterKind::Aggregate { bytes } => {
                bytes as usize
            }
            ParameterKind::Unsupported(_) => 0,
        };
        let name = parameter.type_name.as_str();
        let vector =
            name.strip_prefix("vector<").and_then(|it| it.strip_suffix('>')?.split_once('x'));
        let (lanes, element) =
            vector.map_or((1, name), |(lanes, it)| (lanes.parse().unwrap_or(1), it));
        match element {
            "i1" | "i8" | "i16" | "i32" | "i64" | "f32" | "f64" => {
                Self::Number { is_float: element.starts_with('f'), bytes: bytes / lanes, lanes }
            }
            _ => Self::Bytes(bytes),
        }
    }

    fn bytes(self) -> usize {
        match self {
            Self::Pointer => size_of::<Address>(),
            Self::Local => 0,
            Self::Number { bytes, lanes, .. } => bytes * lanes,
            Self::Bytes(bytes) | Self::Unknown(bytes) => bytes,
        }
    }

    #[inline(always)]
    pub(super) fn takes(self, argument: Self) -> bool {
        self == argument
            || matches!(
                (self, argument),
                (Self::Unknown(_), _) | (Self::Number { .. }, Self::Bytes(_))
            ) && self.bytes() == argument.bytes()
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Pointer => f.write_str("a buffer"),
            Self::Local => f.write_str("`Local`"),
            Self::Number { is_float, bytes, lanes } => {
                let element = format!("{}{}", if is_float { 'f' } else { 'i' }, 8 * bytes);
                if lanes == 1 { f.write_str(&element) } else { write!(f, "[{element}; {lanes}]") }
            }
            Self::Bytes(bytes) => write!(f, "a `ByValue` of {bytes} bytes"),
            Self::Unknown(bytes) => write!(f, "{bytes} bytes"),
        }
    }
}

/// The workings of [`Argument`] and [`Arguments`], which only this crate can name.
pub mod sealed {
    use super::*;

    pub trait Argument {
        const CLASS: Class;
        /// What the kernel's parameter is read from.
        type Value;
        /// Orders the stream's next command behind the earlier uses of any buffer.
        fn prepare(self, stream: &Stream) -> Result<Self::Value>;
    }

    pub trait Arguments {
        const CLASSES: &[Class];
        fn pass(
            self,
            stream: &Stream,
            launch: impl FnOnce(&[*const c_void]) -> Result<()>,
        ) -> Result<()>;
    }
}

/// What a kernel's parameter can be given.
///
/// | Parameter | Argument |
/// |---|---|
/// | a pointer that is only read | `&Buffer`, or a [`View`] |
/// | a pointer that may be written | `&mut Buffer`, or a [`ViewMut`] |
/// | an integer or a float | a [`Scalar`] of its width |
/// | a vector | an array of those |
/// | any other value, such as an `f16` or a struct | a [`ByValue`] of its size |
/// | a pointer to workgroup memory | [`Local`], or nothing if no other parameter follows |
pub trait Argument: sealed::Argument {}
impl<T: sealed::Argument> Argument for T {}

/// A tuple of up to 32 [`Argument`]s.
pub trait Arguments: sealed::Arguments {}
impl<T: sealed::Arguments> Arguments for T {}

/// Rust's integers of up to 64 bits, `f32` and `f64`.
pub trait Scalar: Pod + Argument {}

/// Passes the bytes of a value, and is checked only for its size.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T>(pub T);

/// Stands for a pointer to workgroup memory, whose size [`Shape`](super::Shape) gives.
#[derive(Clone, Copy, Debug)]
pub struct Local;

/// `argument!(impl[generics] Type: class, Value, |self, stream| prepared)`
macro_rules! argument {
    (impl[$($generics:tt)*] $type:ty: $class:expr, $value:ty, |$this:ident, $stream:pat_param| $prepared:expr) => {
        impl<$($generics)*> sealed::Argument for $type {
            const CLASS: Class = $class;
            type Value = $value;

            #[inline(always)]
            fn prepare(self, $stream: &Stream) -> Result<$value> {
                let $this = self;
                $prepared
            }
        }
    };
}

macro_rules! scalars {
    ($is_float:literal: $($type:ty),*) => {$(
        impl Scalar for $type {}
        argument!(impl[] $type:
            Class::Number { is_float: $is_float, bytes: size_of::<$type>(), lanes: 1 }, Self, |it, _| Ok(it));
        argument!(impl[const N: usize] [$type; N]:
            Class::Number { is_float: $is_float, bytes: size_of::<$type>(), lanes: N }, Self, |it, _| Ok(it));
    )*};
}

scalars!(false: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);
scalars!(true: f32, f64);
argument!(impl[] bool: <u8 as sealed::Argument>::CLASS, u8, |it, _| Ok(it.into()));
argument!(impl[T: Pod] ByValue<T>: Class::Bytes(size_of::<T>()), T, |it, _| Ok(it.0));
argument!(impl[] Local: Class::Local, usize, |_it, _| Ok(0));
argument!(impl[T] View<'_, T>: Class::Pointer, usize, |it, stream| {
    it.users.before_reading(stream.device.runtime, stream.inner).map(|()| it.address.0)
});
argument!(impl[T] ViewMut<'_, T>: Class::Pointer, usize, |it, stream| {
    it.users.before_writing(stream.device.runtime, stream.inner).map(|()| it.address.0)
});
argument!(impl[T] &Buffer<T>: Class::Pointer, usize, |it, stream| View::from(it).prepare(stream));
argument!(impl[T] &mut Buffer<T>: Class::Pointer, usize, |it, stream| ViewMut::from(it).prepare(stream));

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($each:ident)*) => {
        #[allow(non_snake_case, unused_variables)]
        impl<$($each: sealed::Argument),*> sealed::Arguments for ($($each,)*) {
            const CLASSES: &[Class] = &[$($each::CLASS),*];

            #[inline(always)]
            fn pass(self, stream: &Stream, launch: impl FnOnce(&[*const c_void]) -> Result<()>) -> Result<()> {
                let ($($each,)*) = self;
                $(let $each = $each.prepare(stream)?;)*
                launch(&[$((&raw const $each).cast()),*])
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z A1 B1 C1 D1 E1 F1);
