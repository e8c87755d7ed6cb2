//! Block reads and writes, after `SPV_INTEL_2d_block_io` and `cl_intel_subgroups`.

use rspirv::spirv::{BuiltIn, Op, StorageClass};

use crate::code::Code;
use crate::module::{Id, Scalar, Shape};
use crate::value::Value;
use crate::{Error, Result};

pub const LANES: u32 = 16;
const MOST_UNROLLED: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    /// Rows are packed into 32-bit values, as the matrix multiply wants its second operand.
    ReadTransformed,
    ReadTransposed,
    Write,
    Prefetch,
}

/// Sizes are in elements and describe memory, before any transposition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub access: Access,
    pub element_bytes: u32,
    pub width: u32,
    pub height: u32,
    pub count: u32,
}

/// The arguments that say where a block is. All have 64 bits.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub base: Value<'a>,
    /// In bytes.
    pub width: Value<'a>,
    pub height: Value<'a>,
    /// In bytes.
    pub pitch: Value<'a>,
    /// In elements.
    pub x: Value<'a>,
    pub y: Value<'a>,
}

impl<'a> Region<'a> {
    pub fn of(arguments: &[Value<'a>]) -> Result<Self> {
        let are_integers = |value: &Value, count| {
            value.shape().is_some_and(|it| matches!(it.scalar, Scalar::Int(_)) && it.count == count)
        };
        match *arguments {
            [base, width, height, pitch, corner, ..]
                if base.storage_class() == Some(StorageClass::CrossWorkgroup)
                    && [width, height, pitch].iter().all(|it| are_integers(it, 1))
                    && are_integers(&corner, 2) =>
            {
                let corner = corner.components();
                let [width, height, pitch, x, y] =
                    [width, height, pitch, corner[0], corner[1]].map(|it| it.resize_signed(64));
                Ok(Self { base: base.address(), width, height, pitch, x, y })
            }
            _ => Err(Error("it takes a global pointer, three integers and two coordinates".into())),
        }
    }

    pub fn parts(self) -> [Value<'a>; 6] {
        [self.base, self.width, self.height, self.pitch, self.x, self.y]
    }

    /// Every lane must pass the same region, but a compiler cannot know that they do.
    pub fn of_first_lane(self) -> Self {
        let [base, width, height, pitch, x, y] = self.parts().map(|it| it.of_lane(0));
        Self { base, width, height, pitch, x, y }
    }
}

/// Where one of a lane's elements is, from the corner of the first block.
struct Place<'a> {
    row: Value<'a>,
    column: Value<'a>,
    /// False for padding.
    is_in_block: Value<'a>,
}

impl Block {
    pub fn validate(self) -> Result<Self> {
        let largest = if self.access == Access::ReadTransformed { 2 } else { 8 };
        let is_valid = self.element_bytes.is_power_of_two()
            && self.element_bytes <= largest
            && (1..=64).contains(&self.width)
            && (1..=64).contains(&self.height)
            && (1..=4).contains(&self.count)
            && (self.width * self.element_bytes).is_multiple_of(4);
        let Self { element_bytes, width, height, count, .. } = self;
        is_valid.then_some(self).ok_or_else(|| {
            Error(format!(
                "no device has it for {count} block(s) of {height} rows and {width} columns of \
                 {element_bytes}-byte elements"
            ))
        })
    }

    /// The rows that make one value: only a transformed read has several.
    fn packed_rows(self) -> u32 {
        if self.access == Access::ReadTransformed { 4 / self.element_bytes } else { 1 }
    }

    /// The block as it is dealt out to the lanes: its rows, and its padded width.
    fn dealt_size(self) -> (u32, u32) {
        match self.access {
            Access::ReadTransposed => (self.width, self.height.next_power_of_two()),
            _ => (self.height.div_ceil(self.packed_rows()), self.width.next_power_of_two()),
        }
    }

    fn values_per_block(self) -> u32 {
        let (rows, width) = self.dealt_size();
        (rows * width).div_ceil(LANES)
    }

    /// The elements in each lane's private array.
    fn slots(self) -> u32 {
        self.count * self.values_per_block() * self.packed_rows()
    }

    fn has_padding(self) -> bool {
        self.slots() * LANES != self.count * self.height * self.width
    }

    fn place<'a>(self, lane: Value<'a>, slot: Value<'a>) -> Place<'a> {
        let (value, packed_row) = (slot / self.packed_rows(), slot % self.packed_rows());
        let (block, value) = (value / self.values_per_block(), value % self.values_per_block());
        let (row, column) = match self.dealt_size().1 {
            // Each lane has some neighbouring columns of every row.
            width @ LANES.. => {
                let columns = width / LANES;
                (value / columns, lane * columns + value % columns)
            }
            // Several rows lie side by side across the lanes.
            width => (value * (LANES / width) + lane / width, lane % width),
        };
        let (row, column) = match self.access {
            Access::ReadTransposed => (column, row),
            _ => (row * self.packed_rows() + packed_row, column),
        };
        let is_in_block = row.below(self.height) & column.below(self.width);
        Place { row, column: block * self.width + column, is_in_block }
    }

    pub fn define<'a>(self, code: &'a Code, arguments: &[Value<'a>]) -> Result<()> {
        let region = Region::of(arguments)?;
        let element = Scalar::Int(8 * self.element_bytes);
        let private = match arguments[5..] {
            [] if self.access == Access::Prefetch => return Ok(()),
            [private] if private.storage_class().is_some() => private.pointer_to(element),
            _ => return Err(Error("its last argument is a pointer to private memory".into())),
        };
        let (region, lane) = (region.of_first_lane(), code.lane().resize(64));
        let pointer = arguments[0].pointer_to(element).type_id();
        let in_memory = |place: &Place<'a>| {
            let row = region.base + (region.y + place.row) * region.pitch;
            let row = code.emit(Op::ConvertUToPtr, pointer, &[row.id]);
            row.at(region.x + place.column)
        };
        let holds = |row: Value<'a>, column: Value<'a>| {
            let (x, y) = (region.x + column, region.y + row);
            let is_in_row = x.at_least(0) & region.width.at_least((x + 1) * self.element_bytes);
            is_in_row & y.at_least(0) & region.height.at_least(y + 1)
        };
        // A CPU's vectoriser handles narrow integers and vectors badly where branches meet, so
        // the elements cross them one by one, in at least 32 bits.
        let wide = Scalar::Int(element.bits().max(32));
        let assign = |to: Value<'a>, from: Value<'a>, to_type: Scalar| {
            to.store(from.load().resize(to_type.bits()));
        };
        let is_write = self.access == Access::Write;
        let transfer = |memory, own| match is_write {
            true => assign(memory, own, element),
            false => assign(own, memory, wide),
        };
        // Only what may stay in registers is worth the time that its code takes to compile.
        if self.slots() > MOST_UNROLLED || self.has_padding() {
            code.repeat(self.slots(), |slot| {
                let (place, own) = (self.place(lane, slot), private.at(slot));
                let exists = place.is_in_block & holds(place.row, place.column);
                let read = || own.store(in_memory(&place).load());
                match is_write {
                    true => code.when(exists, || in_memory(&place).store(own.load())),
                    false => code.if_else(exists, read, || own.store(code.constant(element, 0))),
                }
            });
            return Ok(());
        }
        let slots: Vec<_> =
            (0..self.slots()).map(|slot| (code.long(slot), code.array(wide, 1))).collect();

        // Most blocks lie inside the region, and move as whole rows with no test.
        let inside = || {
            slots.iter().for_each(|&(slot, own)| transfer(in_memory(&self.place(lane, slot)), own));
        };
        // The others take a loop, which keeps the code small and needs an array to index.
        let at_an_edge = || {
            let array = code.array(wide, self.slots());
            if is_write {
                slots.iter().for_each(|&(slot, own)| assign(array.at(slot), own, wide));
            }
            code.repeat(self.slots(), |slot| {
                let place = self.place(lane, slot);
                if !is_write {
                    array.at(slot).store(code.constant(wide, 0));
                }
                let exists = place.is_in_block & holds(place.row, place.column);
                code.when(exists, || transfer(in_memory(&place), array.at(slot)));
            });
            if !is_write {
                slots.iter().for_each(|&(slot, own)| assign(own, array.at(slot), wide));
            }
        };

        if is_write {
            slots.iter().for_each(|&(slot, own)| assign(own, private.at(slot), wide));
        }
        let first = holds(code.long(0), code.long(0));
        let last = holds(code.long(self.height - 1), code.long(self.count * self.width - 1));
        code.if_else(first & last, inside, at_an_edge);
        if !is_write {
            slots.iter().for_each(|&(slot, own)| assign(private.at(slot), own, element));
        }
        Ok(())
    }
}

/// Where each component of a lane's value is: they lie a subgroup apart.
fn strided(pointer: Value<'_>, shape: Option<Shape>) -> Result<Vec<Value<'_>>> {
    let Some(shape) = shape.filter(|_| pointer.storage_class().is_some()) else {
        return Err(Error("it takes a pointer, and moves a scalar or a vector".into()));
    };
    let code = pointer.code;
    let (lane, stride) = (code.lane(), code.input(BuiltIn::SubgroupMaxSize));
    let first = pointer.pointer_to(shape.scalar);
    Ok((0..shape.count).map(|index| first.at((lane + stride * index).resize(64))).collect())
}

pub fn read_1d(pointer: Value<'_>, result_type: Id) -> Result<Value<'_>> {
    let shape = pointer.code.module().shape(result_type);
    let components: Vec<_> = strided(pointer, shape)?.into_iter().map(Value::load).collect();
    Ok(pointer.code.compose(result_type, &components))
}

pub fn write_1d<'a>(pointer: Value<'a>, value: Value<'a>) -> Result<()> {
    for (place, component) in strided(pointer, value.shape())?.into_iter().zip(value.components()) {
        place.store(component);
    }
    Ok(())
}
