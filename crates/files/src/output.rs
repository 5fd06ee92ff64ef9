use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::within;
use crate::{Fault, FileError};

/// A file that takes its name only on [`OutputFile::commit`]. Until then, and if it is dropped, any
/// earlier file of that name stays whole.
#[derive(Debug)]
pub struct OutputFile {
    writer: BufWriter<File>,
    target: PathBuf,
    /// None for a device or a pipe, which is written directly.
    temporary: Option<TempPath>,
}

impl OutputFile {
    /// Checks, before any work is done, that `path` can be written and is none of `inputs`.
    ///
    /// # Errors
    /// If it is an input under any name, or cannot be written.
    pub fn check(path: &Path, inputs: &[&Path]) -> Result<(), FileError> {
        if is_stream(path) {
            return Ok(());
        }
        let is_target = |input: &&Path| {
            input.is_file() && same_file::is_same_file(path, input).unwrap_or(false)
        };
        if inputs.iter().any(is_target) {
            return Err(Fault::WouldOverwrite.at(path));
        }
        Self::create(path).map(drop)
    }

    fn create(path: &Path) -> Result<Self, FileError> {
        within(path, || {
            let buffered = |file| BufWriter::with_capacity(1 << 18, file);
            if is_stream(path) {
                return Ok(Self {
                    writer: buffered(File::create(path)?),
                    target: path.into(),
                    temporary: None,
                });
            }
            let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let earlier = fs::metadata(&target).ok();
            match &earlier {
                Some(earlier) if earlier.is_dir() => Err(io::Error::from(ErrorKind::IsADirectory))?,
                Some(earlier) if earlier.permissions().readonly() => {
                    Err(io::Error::other("it is read-only"))?
                }
                _ => {}
            }
            // Opened like any new file, since tempfile's own are private to their owner.
            let folder = target.parent().unwrap_or(&target);
            let (file, temporary) = tempfile::Builder::new()
                .prefix(".twolayer")
                .make_in(folder, |name| File::create_new(name))?
                .into_parts();
            if let Some(earlier) = earlier {
                file.set_permissions(earlier.permissions())?;
            }
            Ok(Self { writer: buffered(file), target, temporary: Some(temporary) })
        })
    }

    /// Starts a file and writes its contents. It keeps the permissions of the one that it will
    /// replace, and follows a link.
    ///
    /// # Errors
    /// If the folder cannot be written, the path is a folder or a read-only file, or `fill` fails.
    pub fn filled(
        path: &Path,
        fill: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> Result<Self, FileError> {
        let mut file = Self::create(path)?;
        within(path, || Ok(fill(&mut file).and_then(|()| file.flush())?))?;
        Ok(file)
    }

    /// Puts the contents on disk, and then gives them the file's name.
    ///
    /// # Errors
    /// If the disk is full or the rename fails.
    pub fn commit(self) -> Result<(), FileError> {
        let Self { mut writer, target, temporary } = self;
        within(&target, || {
            writer.flush()?;
            if let Some(temporary) = temporary {
                writer.get_ref().sync_data()?;
                temporary.persist(&target).map_err(io::Error::from)?;
            }
            Ok(())
        })
    }
}

fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Writes numbers as little-endian doubles.
pub(crate) fn write_doubles<'a>(
    out: &mut impl Write,
    values: impl IntoIterator<Item = &'a f64>,
) -> io::Result<()> {
    let bytes: Vec<[u8; 8]> = values.into_iter().map(|value| value.to_le_bytes()).collect();
    out.write_all(bytes.as_flattened())
}
