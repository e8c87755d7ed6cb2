//! What a dry run knows about a value, and integer arithmetic on that.

use std::rc::Rc;

use rspirv::spirv::Op;

/// The least and the greatest that an integer may be, read as signed.
pub type Span = [i128; 2];

#[derive(Clone, Default)]
pub enum Known {
    #[default]
    Nothing,
    Integer(Span),
    /// A parameter's number, and the bytes after its start.
    Pointer(usize, Span),
    Composite(Rc<[Known]>),
}

pub fn exactly(value: i128) -> Known {
    Known::Integer([value; 2])
}

pub fn signed(value: i128, bits: u32) -> i128 {
    value << (128 - bits) >> (128 - bits)
}

fn unsigned(value: i128, bits: u32) -> i128 {
    value & ((1 << bits) - 1)
}

impl Known {
    pub fn span(&self) -> Option<Span> {
        if let Known::Integer(span) = self { Some(*span) } else { None }
    }

    pub fn exact(&self) -> Option<i128> {
        self.span().filter(|[least, most]| least == most).map(|span| span[0])
    }

    /// What is known of a value that may be either.
    pub fn or(&self, other: &Known) -> Known {
        let join = |x: &Span, y: &Span| [x[0].min(y[0]), x[1].max(y[1])];
        match (self, other) {
            (Known::Integer(x), Known::Integer(y)) => Known::Integer(join(x, y)),
            (Known::Pointer(p, x), Known::Pointer(q, y)) if p == q => {
                Known::Pointer(*p, join(x, y))
            }
            _ => Known::Nothing,
        }
    }
}

/// `bits` is the width of the result, and `from` that of the first operand. True is -1.
pub fn compute(op: Op, x: &Known, y: &Known, [bits, from]: [u32; 2]) -> Option<Known> {
    if let Some(value) = x.exact().and_then(|x| compute_exactly(op, x, y.exact(), from)) {
        return Some(exactly(signed(value, bits)));
    }
    let positive = |it: &Known| it.span().filter(|span| span[0] >= 0);
    let span = match op {
        Op::UConvert => positive(x).or((from < bits && from <= 16).then(|| [0, (1 << from) - 1]))?,
        Op::SConvert => x.span()?,
        Op::BitwiseAnd => [0, [x, y].into_iter().filter_map(positive).map(|span| span[1]).min()?],
        Op::UMod | Op::SRem => [0, positive(y)?[1] - 1],
        Op::IAdd | Op::BitwiseOr => [0, 1]
            .map(|end| x.span().zip(y.span()).map(|(x, y)| x[end] + y[end]))
            .into_iter()
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok()?,
        Op::IMul => positive(x).zip(positive(y)).map(|(x, y)| [x[0] * y[0], x[1] * y[1]])?,
        Op::ShiftLeftLogical => positive(x)
            .zip(y.exact().filter(|it| (0..64).contains(it)))
            .map(|(x, y)| x.map(|end| end << y))?,
        Op::ShiftRightLogical => {
            let distance = y.exact().filter(|it| (1..64).contains(it))?;
            positive(x).unwrap_or([0, unsigned(-1, bits)]).map(|end| end >> distance)
        }
        _ => return None,
    };
    span.iter().all(|&end| signed(end, bits) == end).then_some(Known::Integer(span))
}

fn compute_exactly(op: Op, x: i128, y: Option<i128>, bits: u32) -> Option<i128> {
    let ux = unsigned(x, bits);
    match op {
        Op::UConvert => return Some(ux),
        Op::SConvert => return Some(x),
        Op::SNegate => return Some(-x),
        Op::Not | Op::LogicalNot => return Some(!x),
        _ => {}
    }
    let (y, uy) = (y?, unsigned(y?, bits));
    let truth = |holds: bool| -i128::from(holds);
    Some(match op {
        Op::IAdd => x + y,
        Op::ISub => x - y,
        Op::IMul => x * y,
        Op::UDiv => ux.checked_div(uy)?,
        Op::UMod => ux.checked_rem(uy)?,
        Op::SDiv => x.checked_div(y)?,
        Op::SRem => x.checked_rem(y)?,
        Op::BitwiseAnd | Op::LogicalAnd => x & y,
        Op::BitwiseOr | Op::LogicalOr => x | y,
        Op::BitwiseXor | Op::LogicalNotEqual => x ^ y,
        Op::ShiftLeftLogical => x << (y & 63),
        Op::ShiftRightLogical => ux >> (y & 63),
        Op::ShiftRightArithmetic => x >> (y & 63),
        Op::IEqual | Op::LogicalEqual => truth(x == y),
        Op::INotEqual => truth(x != y),
        Op::SLessThan => truth(x < y),
        Op::SLessThanEqual => truth(x <= y),
        Op::SGreaterThan => truth(x > y),
        Op::SGreaterThanEqual => truth(x >= y),
        Op::ULessThan => truth(ux < uy),
        Op::ULessThanEqual => truth(ux <= uy),
        Op::UGreaterThan => truth(ux > uy),
        Op::UGreaterThanEqual => truth(ux >= uy),
        _ => return None,
    })
}
