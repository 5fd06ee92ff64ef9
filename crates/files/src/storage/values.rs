//! A list of numbers in the type that their file has.

use std::ops::Range;

use faer::MatRef;
use half::f16;
use twolayer_model::Dense;

use crate::check_memory;
use crate::error::Fault;

pub(crate) trait Number: Copy + Into<f64> {
    /// The nearest number of this type, or any for a NaN that it lacks.
    fn nearest(value: f64) -> Self;
}

macro_rules! values {
    ($($variant:ident($number:ty) = $nearest:expr),*) => {
        /// Integers of 64 bits are held as doubles, which take no more room.
        #[derive(Debug, Clone)]
        pub(crate) enum Values {
            $($variant(Vec<$number>)),*
        }
        $(
            impl Number for $number {
                fn nearest(value: f64) -> Self {
                    $nearest(value)
                }
            }

            impl From<Vec<$number>> for Values {
                fn from(list: Vec<$number>) -> Self {
                    Self::$variant(list)
                }
            }
        )*
        /// Evaluates an expression of the list, whatever its type.
        macro_rules! with_list {
            ($values:expr, $list:ident => $expression:expr) => {
                match $values {
                    $(Values::$variant($list) => $expression),*
                }
            };
        }
    };
}

values! {
    F64(f64) = f64::from, F32(f32) = |v| v as f32, F16(f16) = f16::from_f64,
    I8(i8) = |v| v as i8, I16(i16) = |v| v as i16, I32(i32) = |v| v as i32,
    U8(u8) = |v| v as u8, U16(u16) = |v| v as u16, U32(u32) = |v| v as u32
}

impl Values {
    pub(crate) fn len(&self) -> usize {
        with_list!(self, list => list.len())
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> f64 {
        with_list!(self, list => widened(list[index]))
    }

    /// Sets a number, in a wider type if this one cannot hold it.
    pub(super) fn set(&mut self, index: usize, value: f64) -> Result<(), Fault> {
        self.widen_for(value)?;
        with_list!(self, list => list[index] = Number::nearest(value));
        Ok(())
    }

    /// Changes to the smallest of its own type, singles and doubles that holds this value too.
    pub(super) fn widen_for(&mut self, value: f64) -> Result<(), Fault> {
        if with_list!(&*self, list => holds(list, value)) {
            return Ok(());
        }
        let is_short = with_list!(&*self, list => size_of_each(list) <= 2);
        *self = match is_short && holds::<f32>(&[], value) {
            true => with_list!(&*self, list => converted::<_, f32>(list)?.into()),
            false => with_list!(&*self, list => converted::<_, f64>(list)?.into()),
        };
        Ok(())
    }

    /// Makes a NaN of each such number.
    pub(super) fn clear(&mut self, is_code: impl Fn(f64) -> bool) -> Result<(), Fault> {
        if with_list!(&*self, list => list.iter().any(|&number| is_code(widened(number)))) {
            self.widen_for(f64::NAN)?;
            with_list!(self, list => list
                .iter_mut()
                .filter(|number| is_code(widened(**number)))
                .for_each(|number| *number = Number::nearest(f64::NAN)));
        }
        Ok(())
    }

    /// A copy of the `count` numbers at these places. No place gives NaN, if the type holds that.
    pub(super) fn gathered(
        &self,
        count: usize,
        places: impl Iterator<Item = Option<usize>>,
    ) -> Result<Self, Fault> {
        with_list!(self, list => {
            let number = |place: Option<usize>| place.map_or(Number::nearest(f64::NAN), |k| list[k]);
            let mut copy = with_room(count)?;
            places.map(number).for_each(|number| copy.push(number));
            Ok(Vec::into(copy))
        })
    }

    /// Keeps these ranges, which must be in order.
    pub(super) fn retain(&mut self, ranges: impl Iterator<Item = Range<usize>>) {
        with_list!(self, list => {
            let end = ranges.fold(0, |end, range| {
                list.copy_within(range.clone(), end);
                end + range.len()
            });
            list.truncate(end);
        })
    }

    /// Calls `visit` with the place of each number that is not finite.
    pub(super) fn visit_not_finite(&self, visit: &mut dyn FnMut(usize)) {
        match self {
            Self::F64(list) => visit_unless(list, f64::is_finite, visit),
            Self::F32(list) => visit_unless(list, f32::is_finite, visit),
            Self::F16(list) => visit_unless(list, f16::is_finite, visit),
            _ => {}
        }
    }

    /// The numbers as the rows of a matrix of this shape.
    pub(super) fn as_rows(&self, (rows, columns): (usize, usize)) -> Dense<'_> {
        with_list!(self, list => MatRef::from_row_major_slice(list, rows, columns).into())
    }
}

/// An empty list with room for so many items, if there is memory for them.
pub(crate) fn with_room<T>(count: usize) -> Result<Vec<T>, Fault> {
    check_memory(size_of::<T>() as f64 * count as f64)?;
    Ok(Vec::with_capacity(count))
}

fn widened(number: impl Number) -> f64 {
    number.into()
}

fn size_of_each<T>(_: &[T]) -> usize {
    size_of::<T>()
}

fn holds<T: Number>(_: &[T], value: f64) -> bool {
    let held = widened(T::nearest(value));
    held == value || held.is_nan()
}

fn converted<T: Number, U: Number>(list: &[T]) -> Result<Vec<U>, Fault> {
    let mut copy = with_room(list.len())?;
    copy.extend(list.iter().map(|&number| U::nearest(widened(number))));
    Ok(copy)
}

/// A whole chunk is tested first, which compiles to vector instructions.
fn visit_unless<T: Copy>(list: &[T], is_fine: impl Fn(T) -> bool, visit: &mut dyn FnMut(usize)) {
    const CHUNK: usize = 1 << 10;
    for (start, chunk) in (0..).step_by(CHUNK).zip(list.chunks(CHUNK)) {
        if !chunk.iter().fold(true, |all, &number| all & is_fine(number)) {
            (0..chunk.len()).filter(|&k| !is_fine(chunk[k])).for_each(|k| visit(start + k));
        }
    }
}
