//! Arrays on their way in and out of a function: their types, their literals and their summaries.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use mlir_tree::Type;

/// The elements that a summary shows at each end of a long array.
const SHOWN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Bool,
    /// MLIR's integers have no sign; they are shown as signed unless their type says otherwise.
    Int {
        bytes: usize,
        unsigned: bool,
    },
    Float(usize),
    Bfloat,
    /// With the bytes of one part.
    Complex(usize),
}

impl Element {
    pub fn of(name: &str) -> Option<Element> {
        let bytes = |bits: &str| {
            ["8", "16", "32", "64"].iter().position(|&it| it == bits).map(|at| 1 << at)
        };
        Some(match name {
            "i1" => Element::Bool,
            "index" => Element::Int { bytes: 8, unsigned: false },
            "bf16" => Element::Bfloat,
            "f16" | "f32" | "f64" => Element::Float(bytes(&name[1..])?),
            "complex<f32>" => Element::Complex(4),
            "complex<f64>" => Element::Complex(8),
            _ => match name.split_once('i')? {
                (sign @ ("" | "s" | "u"), bits) => {
                    Element::Int { bytes: bytes(bits)?, unsigned: sign == "u" }
                }
                _ => return None,
            },
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Element::Bool => 1,
            Element::Bfloat => 2,
            Element::Int { bytes, .. } | Element::Float(bytes) => bytes,
            Element::Complex(part) => 2 * part,
        }
    }

    pub fn fits(self, wanted: Element) -> bool {
        match (self, wanted) {
            (Element::Int { .. }, Element::Int { .. }) => self.bytes() == wanted.bytes(),
            _ => self == wanted,
        }
    }

    pub fn number(self, bytes: &[u8]) -> Number {
        let mut wide = [0; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        let (bits, spare) = (u128::from_le_bytes(wide), 128 - 8 * bytes.len());
        match self {
            Element::Bool => Number::Whole(bits as i128 & 1),
            Element::Int { unsigned: true, .. } => Number::Whole(bits as i128),
            Element::Int { .. } => Number::Whole((bits << spare) as i128 >> spare),
            Element::Bfloat => Number::Real(bf16::from_bits(bits as u16).into()),
            Element::Float(2) => Number::Real(f16::from_bits(bits as u16).into()),
            Element::Float(4) => Number::Real(f32::from_bits(bits as u32).into()),
            Element::Float(_) => Number::Real(f64::from_bits(bits as u64)),
            Element::Complex(part) => {
                let [real, imaginary] = [0, part]
                    .map(|at| Element::Float(part).number(&bytes[at..at + part]).parts()[0]);
                Number::Complex(real, imaginary)
            }
        }
    }

    fn parse(self, word: &str) -> Option<Vec<u8>> {
        Some(match self {
            Element::Bool => vec![
                ["0", "1", "false", "true"].iter().position(|it| word.eq_ignore_ascii_case(it))?
                    as u8
                    % 2,
            ],
            Element::Int { bytes, unsigned } => {
                let lowest = if unsigned { 0 } else { -(1 << (8 * bytes - 1)) };
                let number = word
                    .parse::<i128>()
                    .ok()
                    .filter(|it| (lowest..1 << (8 * bytes)).contains(it))?;
                number.to_le_bytes()[..bytes].into()
            }
            Element::Bfloat => bf16::from_f64(word.parse().ok()?).to_le_bytes().into(),
            Element::Float(2) => f16::from_f64(word.parse().ok()?).to_le_bytes().into(),
            Element::Float(4) => word.parse::<f32>().ok()?.to_le_bytes().into(),
            Element::Float(_) => word.parse::<f64>().ok()?.to_le_bytes().into(),
            Element::Complex(part) => [Element::Float(part).parse(word)?, vec![0; part]].concat(),
        })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Element::Bool => write!(f, "i1"),
            Element::Int { bytes, unsigned } => {
                write!(f, "{}i{}", if unsigned { "u" } else { "" }, 8 * bytes)
            }
            Element::Float(bytes) => write!(f, "f{}", 8 * bytes),
            Element::Bfloat => write!(f, "bf16"),
            Element::Complex(part) => write!(f, "complex<f{}>", 8 * part),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
    Complex(f64, f64),
}

impl Number {
    pub fn parts(self) -> [f64; 2] {
        match self {
            Number::Whole(number) => [number as f64, 0.0],
            Number::Real(number) => [number, 0.0],
            Number::Complex(real, imaginary) => [real, imaginary],
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |number: f64| {
            let text = if f64::from(number as f32) == number {
                format!("{:?}", number as f32)
            } else {
                format!("{number:?}")
            };
            text.trim_end_matches(".0").to_owned()
        };
        match *self {
            Number::Whole(number) => write!(f, "{number}"),
            Number::Real(number) => f.write_str(&short(number)),
            Number::Complex(real, imaginary) => {
                write!(f, "({}, {})", short(real), short(imaginary))
            }
        }
    }
}

/// The type of an argument or a result. It prints as in a literal: `4x?xf32`.
#[derive(Clone, Debug)]
pub struct Form {
    /// A size is `None` if it is dynamic.
    pub shape: Vec<Option<u64>>,
    pub element: Element,
}

impl Form {
    pub fn of(of: &Type) -> Result<Form> {
        let buffer = Type::from(of.text().replacen("tensor<", "memref<", 1)).as_memref();
        let has_encoding = of.is_tensor() && of.text().contains(',');
        let (shape, element) =
            buffer.map_or((Some(Vec::new()), of.clone()), |it| (it.shape, it.element));
        match (shape, Element::of(element.text())) {
            (Some(shape), Some(element)) if !has_encoding => Ok(Form { shape, element }),
            _ => bail!(
                "its type is {of}, and only scalars and dense, ranked arrays of NumPy's types and bf16 can be passed"
            ),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape
            .iter()
            .try_for_each(|size| write!(f, "{}x", size.map_or("?".into(), |it| it.to_string())))?;
        self.element.fmt(f)
    }
}

/// Its elements are little-endian, and the last index runs fastest.
#[derive(Debug)]
pub struct Array {
    pub shape: Vec<u64>,
    pub element: Element,
    pub bytes: Vec<u8>,
}

/// `None` if it overflows.
pub fn byte_count(shape: &[u64], element: Element) -> Option<usize> {
    shape.iter().try_fold(element.bytes(), |bytes, &size| bytes.checked_mul(size as usize))
}

impl Array {
    pub fn form(&self) -> Form {
        Form { shape: self.shape.iter().copied().map(Some).collect(), element: self.element }
    }

    pub fn check(&self, wanted: &Form) -> Result<()> {
        let has_shape = self.shape.len() == wanted.shape.len()
            && self
                .shape
                .iter()
                .zip(&wanted.shape)
                .all(|(&size, wanted)| wanted.is_none_or(|it| it == size));
        ensure!(
            has_shape && self.element.fits(wanted.element),
            "expected {wanted}, and got {}",
            self.form()
        );
        Ok(())
    }

    /// Whether `text` starts with a type and `=`, or is a number. Anything else names a file.
    pub fn is_literal(text: &str) -> bool {
        let starts_with_type =
            text.split_once('=').is_some_and(|(head, _)| literal_type(head).is_some());
        starts_with_type || text.parse::<f64>().is_ok() || ["true", "false"].contains(&text)
    }

    /// `4x4xf32=1` repeats one value, `2x2xi32=1,2,3,4` lists them, and a scalar needs no type.
    pub fn from_literal(text: &str, wanted: &Form) -> Result<Array> {
        let (head, values) = text.split_once('=').unwrap_or(("", text));
        let (shape, element) = literal_type(head).unwrap_or((Vec::new(), wanted.element));
        let mut array = Array { shape, element, bytes: Vec::new() };
        array.check(wanted)?;
        let words = values.split([',', ' ', '[', ']']).filter(|it| !it.is_empty());
        let parse = |word| {
            element
                .parse(word)
                .with_context(|| format!("expected a value of type {element}, and got `{word}`"))
        };
        let values = words.map(parse).collect::<Result<Vec<_>>>()?;
        let bytes = byte_count(&array.shape, element)
            .filter(|&it| array.bytes.try_reserve_exact(it).is_ok());
        let count =
            bytes.with_context(|| format!("{head} does not fit in memory"))? / element.bytes();
        ensure!(
            values.len() == 1 || values.len() == count,
            "expected 1 or {count} values, and got {}",
            values.len()
        );
        array.bytes.extend(values.iter().cycle().take(count).flatten());
        Ok(array)
    }

    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> {
        self.bytes.chunks_exact(self.element.bytes()).map(|bytes| self.element.number(bytes))
    }

    /// The indices of the element `number`.
    pub fn position(&self, mut number: u64) -> Vec<u64> {
        let mut indices = vec![0; self.shape.len()];
        for (index, size) in indices.iter_mut().zip(&self.shape).rev() {
            (*index, number) = (number % size, number / size);
        }
        indices
    }
}

fn literal_type(head: &str) -> Option<(Vec<u64>, Element)> {
    let (mut shape, mut rest) = (Vec::new(), head.trim());
    while let Some((size, after)) =
        rest.split_once('x').and_then(|(size, after)| Some((size.parse().ok()?, after)))
    {
        shape.push(size);
        rest = after;
    }
    Some((shape, Element::of(rest)?))
}

/// A literal, with the middle of a long one left out.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.numbers().len();
        write!(f, "{}=", self.form())?;
        for (at, number) in self.numbers().enumerate() {
            if count <= 4 * SHOWN || at < SHOWN || at >= count - SHOWN {
                write!(f, "{}{number}", if at == 0 { "" } else { " " })?;
            } else if at == SHOWN {
                f.write_str(" ...")?;
            }
        }
        Ok(())
    }
}
