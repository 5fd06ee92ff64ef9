//! Opening a file, and telling its format from its first bytes.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use crate::error::within;
use crate::npy::{read_npy, read_npz};
use crate::text::{decode, read_bulk, read_text};
use crate::{Fault, FileError, ReadOptions, Table, check_memory};

/// The table; or, if its first row may or may not be a header, both tables and the error to give
/// should nothing else decide.
pub(crate) type Readings = (Vec<Table>, Option<FileError>);

trait Stream: Read + Seek {}
impl<T: Read + Seek> Stream for T {}

/// An open file, which can be read in more than one way.
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    contents: Contents,
}

enum Contents {
    Text(String),
    Npy(Box<dyn Stream>, u64),
    Npz(Box<dyn Stream>),
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self, FileError> {
        within(path, || {
            let mut file = File::open(path)?;
            let mut length = file.metadata()?.len();
            let mut stream: Box<dyn Stream> = if file.metadata()?.is_file() {
                Box::new(file)
            } else {
                // A pipe cannot be read twice.
                let mut bytes = Vec::new();
                length = file.read_to_end(&mut bytes)? as u64;
                Box::new(Cursor::new(bytes))
            };
            let mut bytes = Vec::new();
            stream.by_ref().take(6).read_to_end(&mut bytes)?;
            let contents = match bytes.as_slice() {
                b"\x93NUMPY" => Contents::Npy(stream, length),
                [b'P', b'K', 3 | 5, ..] => Contents::Npz(stream),
                [0x1f, 0x8b, ..] => {
                    Err(Fault::Format("it is compressed with gzip, so unpack it first"))?
                }
                _ => {
                    check_memory(length as f64)?;
                    bytes.reserve_exact(length as usize);
                    stream.read_to_end(&mut bytes)?;
                    Contents::Text(decode(bytes)?)
                }
            };
            Ok(Self { path: path.into(), contents })
        })
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Contents::Text(text) = &self.contents { Some(text) } else { None }
    }

    /// The array of this name, if the file is an archive.
    pub(crate) fn member(&mut self, array: &str) -> Result<Table, FileError> {
        let table = within(&self.path, || match &mut self.contents {
            Contents::Npz(stream) => read_npz(stream, array, true),
            _ => Err(Fault::NoOutputs),
        })?;
        Ok(Table { path: self.path.clone(), ..table })
    }

    /// [`Source::readings`] of a file, which is not loaded whole if it is large and regular.
    pub(crate) fn readings_of(
        path: &Path,
        array: &str,
        options: &ReadOptions,
    ) -> Result<Readings, FileError> {
        match read_bulk(path, options) {
            Some(table) => Ok((vec![Table { path: path.into(), ..table }], None)),
            None => Self::open(path)?.readings(array, options),
        }
    }

    /// `array` names the member that is wanted from an archive of several.
    pub(crate) fn read(&mut self, array: &str, options: &ReadOptions) -> Result<Table, FileError> {
        let table = within(&self.path, || match &mut self.contents {
            Contents::Text(text) => read_text(text, options),
            Contents::Npy(stream, length) => {
                stream.rewind()?;
                read_npy(stream, *length)
            }
            Contents::Npz(stream) => read_npz(stream, array, false),
        })?;
        Ok(Table { path: self.path.clone(), ..table })
    }

    fn readings(&mut self, array: &str, options: &ReadOptions) -> Result<Readings, FileError> {
        match self.read(array, options) {
            Err(doubt @ FileError { fault: Fault::AmbiguousHeader { .. }, .. }) => {
                let read = |header| {
                    self.read(array, &ReadOptions { header: Some(header), ..options.clone() })
                };
                Ok(([true, false].map(read).into_iter().flatten().collect(), Some(doubt)))
            }
            table => Ok((vec![table?], None)),
        }
    }
}

/// Whether the path is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
