//! The ops that move lanes, or take a mask.

use crate::expressions::Body;
use crate::pick;
use crate::types::{BOOL, Scalar, Type};

const ARRAY_LENGTH: usize = 20;

impl Body {
    pub fn vector_of_scalars(&mut self, of: Type) -> String {
        let scalars = [(); 3].map(|()| self.operand(of.scalar.alone()));
        let lanes: Vec<String> =
            (0..of.lanes.unwrap_or(1)).map(|_| pick(&mut self.random, &scalars)).collect();
        self.op(format!("vector.from_elements {} : {of}", lanes.join(", ")))
    }

    pub fn vector_op(&mut self, of: Type) -> String {
        let (scalar, count) = (of.scalar, pick(&mut self.random, &[2, 3, 4, 6, 8]));
        let other = Type { scalar, lanes: Some(count) };
        let is_whole_bytes = [8, 16, 32, 64].contains(&scalar.bits());
        match (of.lanes, self.random.u8(..4)) {
            (None, 0) if !scalar.is_float() => {
                let (vector, kind) = (
                    self.operand(other),
                    pick(&mut self.random, &["add", "mul", "xor", "minsi", "maxui"]),
                );
                self.op(format!("vector.reduction <{kind}>, {vector} : {other} into {of}"))
            }
            (None, 1) if scalar == Scalar::Integer(32) => {
                let bits = pick(&mut self.random, &[1, 4, 8, 16]);
                let packed =
                    Type { scalar: Scalar::Integer(bits), lanes: Some(32 / bits as usize) };
                let vector = self.operand(packed);
                let word = self.op(format!("vector.bitcast {vector} : {packed} to vector<1xi32>"));
                self.op(format!("vector.extract {word}[0] : i32 from vector<1xi32>"))
            }
            (None, _) => {
                let (vector, at) = (self.operand(other), self.index_below(count));
                self.op(format!("vector.extract {vector}[{at}] : {of} from {other}"))
            }
            (Some(lanes), 0) => {
                let (left, right) = (self.operand(other), self.operand(of));
                let mask = Vec::from_iter((0..lanes).map(|_| self.random.usize(..count + lanes)));
                self.op(format!("vector.shuffle {left}, {right} {mask:?} : {other}, {of}"))
            }
            (Some(lanes), 1 | 2) if is_whole_bytes => self.masked(of, lanes),
            (Some(lanes), _) => {
                let (new, vector, at) =
                    (self.operand(scalar.alone()), self.operand(of), self.index_below(lanes));
                self.op(format!("vector.insert {new}, {vector}[{at}] : {scalar} into {of}"))
            }
        }
    }

    /// Writes some lanes to an array, and reads some back.
    fn masked(&mut self, of: Type, lanes: usize) -> String {
        let (array_type, mask_type) =
            (format!("memref<{ARRAY_LENGTH}x{}>", of.scalar), of.with(BOOL));
        let (array, fill) =
            (self.op(format!("memref.alloca() : {array_type}")), self.operand(of.scalar.alone()));
        let at = self.name();
        self.line(format!("affine.for {at} = 0 to {ARRAY_LENGTH} {{ memref.store {fill}, {array}[{at}] : {array_type} }}"));
        let (value, mask, at) =
            (self.operand(of), self.condition(of), self.index_below(ARRAY_LENGTH - lanes));
        let kind = pick(&mut self.random, &["maskedstore", "compressstore"]);
        self.line(format!(
            "vector.{kind} {array}[{at}], {mask}, {value} : {array_type}, {mask_type}, {of}"
        ));
        let (rest, mask, at) =
            (self.operand(of), self.condition(of), self.index_below(ARRAY_LENGTH - lanes));
        match pick(&mut self.random, &["maskedload", "expandload", "gather", "transfer_read"]) {
            "transfer_read" => {
                let (at, padding) = (self.index_below(ARRAY_LENGTH), self.operand(of.scalar.alone()));
                self.op(format!("vector.transfer_read {array}[{at}], {padding} : {array_type}, {of}"))
            }
            "gather" => {
                let offsets = Vec::from_iter((0..lanes).map(|_| self.random.usize(..lanes)));
                let offsets = self.op(format!("arith.constant dense<{offsets:?}> : vector<{lanes}xi32>"));
                self.op(format!("vector.gather {array}[{at}][{offsets}], {mask}, {rest} : {array_type}, vector<{lanes}xi32>, {mask_type}, {of} into {of}"))
            }
            kind => self.op(format!("vector.{kind} {array}[{at}], {mask}, {rest} : {array_type}, {mask_type}, {of} into {of}")),
        }
    }
}
