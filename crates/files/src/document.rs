//! An open file, whose format is told from its contents.

use std::io::BufReader;
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::error::{Fault, FileError, within};
use crate::grid::{Grid, Samples};
use crate::matrix_market::{is_matrix_market, read_matrix_market};
use crate::npy::{read_npy, read_npz};
use crate::options::ReadOptions;
use crate::roles::Purpose;
use crate::sheet::{Row, Sheet, read_sheet, read_words};
use crate::source::{Reader, Source};
use crate::sparse_npz::{is_sparse_npz, read_sparse_npz};
use crate::text::{read_text, read_text_words};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    Text,
    Npy,
    Npz,
    SparseNpz,
    MatrixMarket,
    Workbook,
    Parquet,
}

/// An open file, which can be read in more than one way.
pub(crate) struct Document {
    pub(crate) path: PathBuf,
    source: Source,
    format: Format,
}

impl Document {
    pub(crate) fn open(path: &Path) -> Result<Self, FileError> {
        within(path, || {
            let source = Source::open(path)?;
            let start = source.start()?;
            let format = match start[..] {
                [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
                [b'P', b'K', 3 | 5, ..] => match archive(&source)? {
                    zip if zip.index_for_name("xl/workbook.xml").is_some() => Format::Workbook,
                    zip if is_sparse_npz(&zip) => Format::SparseNpz,
                    _ => Format::Npz,
                },
                // A text may start with these letters too, but not go on with a control code.
                [b'P', b'A', b'R', b'1', 0..=8 | 14..=31, ..] => Format::Parquet,
                [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                    Err(Fault::Format("save an .xls or a locked workbook as a plain .xlsx"))?
                }
                _ if is_matrix_market(&start) => Format::MatrixMarket,
                _ => Format::Text,
            };
            Ok(Self { path: path.into(), source, format })
        })
    }

    /// The table. `array` names the member that is wanted from an archive of several.
    pub(crate) fn grid(
        &self,
        array: &str,
        options: &ReadOptions,
        purpose: Purpose<'_>,
    ) -> Result<Grid, FileError> {
        let of_rows = |rows: Vec<Row>| {
            let cells = rows.iter().map(Row::len).sum();
            let sheet = Sheet { samples: Samples::Lines, decimal: None, cells };
            Ok(read_sheet(rows.into_iter(), sheet, options, purpose)?.0)
        };
        let transpose = options.transpose;
        within(&self.path, || {
            let grid = match self.format {
                Format::Text => return read_text(&self.source, options, purpose),
                Format::Workbook => return of_rows(self.workbook(options)?),
                Format::Parquet => self.parquet()?,
                Format::Npy => read_npy(&mut self.source.reader(0), self.source.len(), transpose)?,
                Format::Npz => read_npz(archive(&self.source)?, array, false, transpose)?,
                Format::SparseNpz => read_sparse_npz(archive(&self.source)?, transpose)?,
                Format::MatrixMarket => read_matrix_market(&self.source, transpose)?,
            };
            let grid = without_skipped_rows(grid, options)?;
            match self.format {
                Format::Parquet if transpose => of_rows(rows_of(&grid)?),
                _ => Ok(grid),
            }
        })
    }

    /// The array of this name, if the file is an archive.
    pub(crate) fn member(&self, array: &str, options: &ReadOptions) -> Result<Grid, FileError> {
        within(&self.path, || match self.format {
            Format::Npz => {
                let grid = read_npz(archive(&self.source)?, array, true, options.transpose)?;
                without_skipped_rows(grid, options)
            }
            _ => Err(Fault::NoOutputs),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.source.len() == 0
    }

    pub(crate) fn is_archive(&self) -> bool {
        self.format == Format::Npz
    }

    /// As [`Document::grid`], for a file of groups that should have so many rows.
    pub(crate) fn words(
        &self,
        array: &str,
        options: &ReadOptions,
        rows: usize,
    ) -> Result<Grid, FileError> {
        match self.format {
            Format::Text => {
                within(&self.path, || read_text_words(&self.source.bytes()?, options, rows))
            }
            Format::Workbook => {
                within(&self.path, || read_words(self.workbook(options)?.into_iter(), rows))
            }
            _ => self.grid(array, options, Purpose::default()),
        }
    }

    #[cfg(feature = "xlsx")]
    fn workbook(&self, options: &ReadOptions) -> Result<Vec<Row>, Fault> {
        // calamine holds the shared strings whole.
        let mut archive = archive(&self.source)?;
        let strings = archive.by_name("xl/sharedStrings.xml").map_or(0, |member| member.size());
        crate::check_memory(2.0 * strings as f64)?;
        let stream = BufReader::new(self.source.reader(0));
        crate::panics::contained(".xlsx", || crate::workbook::read_workbook(stream, options))
    }

    #[cfg(not(feature = "xlsx"))]
    fn workbook(&self, _: &ReadOptions) -> Result<Vec<Row>, Fault> {
        Err(Fault::Feature("xlsx"))
    }

    #[cfg(feature = "parquet")]
    fn parquet(&self) -> Result<Grid, Fault> {
        let bytes = self.source.bytes()?.into_owned();
        crate::panics::contained("Parquet", || crate::parquet::read_parquet(bytes))
    }

    #[cfg(not(feature = "parquet"))]
    fn parquet(&self) -> Result<Grid, Fault> {
        Err(Fault::Feature("parquet"))
    }
}

fn archive(source: &Source) -> Result<ZipArchive<BufReader<Reader<'_>>>, Fault> {
    ZipArchive::new(BufReader::new(source.reader(0))).map_err(|why| Fault::damaged("zip", why))
}

/// The grid of a file that has rows and no lines, without those that the user passes over.
fn without_skipped_rows(mut grid: Grid, options: &ReadOptions) -> Result<Grid, Fault> {
    if !options.skips_any() {
        return Ok(grid);
    } else if options.transpose && grid.samples == Samples::OfArray {
        return Err(Fault::SkipsInTurnedArray);
    }
    let kept = (0..grid.shape.0).filter(|&row| !options.skips(grid.line(row)));
    grid.select_rows(&Vec::from_iter(kept.map(Ok)))?;
    if grid.shape.0 == 0 { Err(Fault::Empty) } else { Ok(grid) }
}

/// A grid with names as the rows of a sheet.
fn rows_of(grid: &Grid) -> Result<Vec<Row>, Fault> {
    crate::check_memory(32.0 * grid.shape.0 as f64 * grid.shape.1 as f64)?;
    let row = |i: usize| Row::new(grid.line(i), (0..grid.shape.1).map(|j| grid.text(i, j)));
    let header = Row::new(0, grid.names.iter().flatten());
    Ok([header].into_iter().chain((0..grid.shape.0).map(row)).collect())
}
