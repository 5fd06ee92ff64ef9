//! A dense matrix of any type of number, read where it lies.

use std::ops::Range;

use faer::{Mat, MatRef};
use half::f16;
use twolayer_linalg::{batches, column_mut, select_cells, select_rows, spread, vectorised, zeros};

use crate::{DesignError, Source, check_matrix_with_gaps};

/// Numbers are checked about this many at a time.
const CHECKED_CELLS: usize = 1 << 16;

trait Number: Copy {
    fn widened(self) -> f64;
}

macro_rules! numbers {
    ($($variant:ident($number:ty) = $widen:expr),*) => {
        /// A view of a dense matrix. faer's views of all these types convert into it, and only the
        /// panels that are read become doubles.
        #[derive(Debug, Clone, Copy)]
        #[allow(missing_docs, reason = "each variant is named for its type")]
        pub enum Dense<'a> {
            $($variant(MatRef<'a, $number>)),*
        }
        $(
            impl Number for $number {
                #[inline(always)]
                fn widened(self) -> f64 {
                    $widen(self)
                }
            }

            impl<'a> From<MatRef<'a, $number>> for Dense<'a> {
                fn from(view: MatRef<'a, $number>) -> Self {
                    Self::$variant(view)
                }
            }
        )*
        /// Evaluates an expression of the view, whatever its type.
        macro_rules! with_view {
            ($dense:expr, $view:ident => $expression:expr) => {
                match $dense {
                    $(Dense::$variant($view) => $expression),*
                }
            };
        }
    };
}

numbers! {
    F64(f64) = f64::from, F32(f32) = f64::from, F16(f16) = f64::from,
    I8(i8) = f64::from, I16(i16) = f64::from, I32(i32) = f64::from, I64(i64) = |n| n as f64,
    U8(u8) = f64::from, U16(u16) = f64::from, U32(u32) = f64::from, U64(u64) = |n| n as f64
}

impl<'a> Dense<'a> {
    /// The numbers of rows and of columns.
    pub fn shape(self) -> (usize, usize) {
        with_view!(self, view => view.shape())
    }

    /// The number of rows.
    pub fn nrows(self) -> usize {
        self.shape().0
    }

    /// The number of columns.
    pub fn ncols(self) -> usize {
        self.shape().1
    }

    /// The number of bytes that its cells take.
    pub fn bytes(self) -> usize {
        fn of<T>(view: MatRef<'_, T>) -> usize {
            size_of::<T>().saturating_mul(view.nrows()).saturating_mul(view.ncols())
        }
        with_view!(self, view => of(view))
    }

    /// One cell.
    #[inline]
    pub fn at(self, row: usize, column: usize) -> f64 {
        with_view!(self, view => view[(row, column)].widened())
    }

    /// A view of a range of its columns.
    pub fn narrowed(self, columns: Range<usize>) -> Self {
        with_view!(self, view => view.subcols(columns.start, columns.len()).into())
    }

    /// The view of its transpose.
    pub fn transpose(self) -> Self {
        with_view!(self, view => view.transpose().into())
    }

    /// The view itself, if it holds doubles.
    pub fn doubles(self) -> Option<MatRef<'a, f64>> {
        if let Self::F64(view) = self { Some(view) } else { None }
    }

    /// A copy of one column.
    pub fn column(self, column: usize) -> Vec<f64> {
        with_view!(self, view => view.col(column).iter().map(|cell| cell.widened()).collect())
    }

    /// A copy of all of it.
    pub fn to_doubles(self) -> Mat<f64> {
        self.rows(&Vec::from_iter(0..self.nrows()))
    }

    /// Whether the cells of a row lie nearer to each other than those of a column.
    fn lies_by_rows(self) -> bool {
        let strides = with_view!(self, view => [view.row_stride(), view.col_stride()]);
        self.ncols() > 1 && strides[1].abs() < strides[0].abs()
    }

    /// Whether any cell is NaN.
    ///
    /// # Errors
    /// As [`check_matrix_with_gaps`].
    pub fn check(self, name: &'static str) -> Result<bool, DesignError> {
        let (rows, columns) = self.shape();
        match self {
            Self::F64(view) => return check_matrix_with_gaps(name, view),
            _ if rows == 0 || columns == 0 => {
                return Err(DesignError::Empty { name, rows, columns });
            }
            Self::F32(_) | Self::F16(_) => {}
            _ => return Ok(false),
        }
        let in_order = if self.lies_by_rows() { self.transpose() } else { self };
        let width = (CHECKED_CELLS / in_order.nrows()).max(1);
        let parts = Vec::from_iter(batches(in_order.ncols(), width));
        let all = Vec::from_iter(0..in_order.nrows());
        let found = spread(parts.len(), |k| {
            check_matrix_with_gaps(name, in_order.panel(&all, parts[k].clone()).as_ref()).ok()
        });
        if let Some(has_gaps) = found.into_iter().collect::<Option<Vec<bool>>>() {
            return Ok(has_gaps.contains(&true));
        }
        let mut cells = (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j)));
        let (row, column) =
            cells.find(|&(i, j)| self.at(i, j).is_infinite()).expect("a short float is in range");
        Err(DesignError::BadValue { name, row, column, value: self.at(row, column) })
    }
}

/// A copy of these cells, read down each column.
fn widened<T: Number>(view: MatRef<'_, T>, rows: &[usize], columns: &[usize]) -> Mat<f64> {
    let mut out = zeros(rows.len(), columns.len());
    let first = rows.first().copied().filter(|_| rows.is_sorted_by(|a, b| a + 1 == *b));
    vectorised(
        #[inline(always)]
        || {
            for (k, &j) in columns.iter().enumerate() {
                let (from, to) = (view.col(j), column_mut(&mut out, k).iter_mut());
                match from.try_as_col_major().zip(first) {
                    Some((from, first)) => to
                        .zip(&from.as_slice()[first..])
                        .for_each(|(to, cell)| *to = cell.widened()),
                    None => to.zip(rows).for_each(|(to, &i)| *to = from[i].widened()),
                }
            }
        },
    );
    out
}

/// As [`widened`] for a matrix that lies by rows, of which a strip at a time stays in cache.
fn widened_by_strips<T: Number>(
    view: MatRef<'_, T>,
    rows: &[usize],
    columns: &[usize],
) -> Mat<f64> {
    const STRIP_ROWS: usize = 32;
    let mut out = zeros(rows.len(), columns.len());
    for strip in batches(rows.len(), STRIP_ROWS) {
        for (k, &j) in columns.iter().enumerate() {
            let (from, to) = (view.col(j), &mut column_mut(&mut out, k)[strip.clone()]);
            to.iter_mut().zip(&rows[strip.clone()]).for_each(|(to, &i)| *to = from[i].widened());
        }
    }
    out
}

impl Source for Dense<'_> {
    fn n_rows(&self) -> usize {
        self.nrows()
    }

    fn n_columns(&self) -> usize {
        self.ncols()
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        match self {
            Self::F64(view) => select_rows(view.get(.., columns), rows),
            _ => self.columns(rows, &Vec::from_iter(columns)),
        }
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        match *self {
            Self::F64(view) => select_cells(view, rows, columns),
            _ if self.lies_by_rows() => {
                with_view!(*self, view => widened_by_strips(view, rows, columns))
            }
            _ => with_view!(*self, view => widened(view, rows, columns)),
        }
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.transpose().columns(columns, rows)
    }
}
