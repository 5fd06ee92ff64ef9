//! Writing a file so that nothing is lost.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use same_file::Handle;

/// Linux's own limit on a chain of links.
const MAX_LINKS: usize = 40;

/// Why a file could not be written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// What went wrong.
    pub cause: io::Error,
}

/// Adds the path to any failure.
fn within<T>(path: &Path, work: impl FnOnce() -> io::Result<T>) -> Result<T, WriteError> {
    work().map_err(|cause| WriteError { path: path.into(), cause })
}

/// Whether the path is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The temporary files that exist now.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file that is removed on drop, unless it has been renamed.
#[derive(Debug)]
struct Temporary(PathBuf);

impl Temporary {
    fn create(folder: &Path) -> io::Result<(File, Self)> {
        let mut unfinished = unfinished();
        // Opened like any new file, since tempfile's own are private to their owner.
        let builder = tempfile::Builder::new()
            .prefix(".twolayer")
            .make_in(folder, |name| File::create_new(name));
        let (file, path) = builder?.keep()?;
        unfinished.push(path.clone());
        Ok((file, Self(path)))
    }

    fn rename(self, target: &Path) -> io::Result<()> {
        let _unfinished = unfinished();
        fs::rename(&self.0, target)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut unfinished = unfinished();
        fs::remove_file(&self.0).ok();
        unfinished.retain(|path| *path != self.0);
    }
}

/// A file that takes its name only on [`OutputFile::commit`]. Until then, and if it is dropped, any
/// earlier file of that name stays whole.
///
/// A pipe, a device or an open descriptor, such as `/dev/stdout` or `-`, is written to instead.
#[derive(Debug)]
pub struct OutputFile {
    writer: BufWriter<File>,
    target: PathBuf,
    /// None for a stream.
    temporary: Option<Temporary>,
}

impl OutputFile {
    /// Checks, before any work is done, that `path` can be written and is none of `inputs`.
    ///
    /// # Errors
    /// If it is an input under any name, or cannot be written.
    pub fn check(path: &Path, inputs: &[&Path]) -> Result<(), WriteError> {
        // Opening a pipe would wait for its other end.
        let handle = |path: &Path, standard: fn() -> io::Result<Handle>| match path {
            _ if is_standard_stream(path) => standard().ok(),
            _ => path.is_file().then(|| Handle::from_path(path).ok())?,
        };
        let target = handle(path, Handle::stdout)
            .filter(|target| target.as_file().metadata().is_ok_and(|file| file.is_file()));
        if target.is_some() && inputs.iter().any(|input| handle(input, Handle::stdin) == target) {
            let cause =
                "it is also an input of this command, and would be lost; choose another name";
            return Err(WriteError { path: path.into(), cause: io::Error::other(cause) });
        }
        match Target::of(path) {
            Ok(Target::Stream) => Ok(()),
            _ => Self::create(path).map(drop),
        }
    }

    /// Removes every file that has not been committed, and then runs `end`, during which no other
    /// can be started or committed. It is for a program that ends on a signal.
    pub fn discard_all<T>(end: impl FnOnce() -> T) -> T {
        let unfinished = unfinished();
        unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
        end()
    }

    fn create(path: &Path) -> Result<Self, WriteError> {
        within(path, || {
            let buffered = |file| BufWriter::with_capacity(1 << 18, file);
            let direct =
                |file| Self { writer: buffered(file), target: path.into(), temporary: None };
            let target = match Target::of(path)? {
                Target::StandardOutput => return Ok(direct(duplicate(io::stdout())?)),
                Target::StandardError => return Ok(direct(duplicate(io::stderr())?)),
                Target::Stream => return Ok(direct(File::options().append(true).open(path)?)),
                Target::File(target) => target,
            };
            let earlier = fs::metadata(&target).ok();
            match &earlier {
                Some(earlier) if earlier.is_dir() => Err(io::Error::from(ErrorKind::IsADirectory))?,
                Some(earlier) if earlier.permissions().readonly() => {
                    Err(io::Error::other("it is read-only"))?
                }
                _ => {}
            }
            let (file, temporary) = Temporary::create(target.parent().unwrap_or(&target))?;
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
    ) -> Result<Self, WriteError> {
        let mut file = Self::create(path)?;
        within(path, || fill(&mut file).and_then(|()| file.flush()))?;
        Ok(file)
    }

    /// Puts the contents on disk, and then gives them the file's name.
    ///
    /// # Errors
    /// If the disk is full or the rename fails.
    pub fn commit(self) -> Result<(), WriteError> {
        let Self { mut writer, target, temporary } = self;
        within(&target, || {
            writer.flush()?;
            if let Some(temporary) = temporary {
                writer.get_ref().sync_data()?;
                temporary.rename(&target)?;
            }
            Ok(())
        })
    }
}

/// What a path leads to.
enum Target {
    StandardOutput,
    StandardError,
    /// A pipe, a device or another open descriptor.
    Stream,
    File(PathBuf),
}

impl Target {
    /// Follows links one at a time, since the last from `/dev/stdout` leads on to an ordinary file.
    fn of(path: &Path) -> io::Result<Self> {
        if is_standard_stream(path) {
            return Ok(Self::StandardOutput);
        }
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let folder = fs::canonicalize(path.parent().unwrap_or(&path))?;
            if folder.ends_with("fd") && (folder.starts_with("/proc") || folder.starts_with("/dev"))
            {
                let is_own = fs::canonicalize("/dev/fd").is_ok_and(|own| own == folder);
                return Ok(match path.file_name().filter(|_| is_own) {
                    Some(number) if number == "1" => Self::StandardOutput,
                    Some(number) if number == "2" => Self::StandardError,
                    _ => Self::Stream,
                });
            }
            match fs::read_link(&path) {
                Ok(next) => path = folder.join(next),
                Err(_) if path.exists() && !path.is_file() && !path.is_dir() => {
                    return Ok(Self::Stream);
                }
                Err(_) => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("its links form a loop"))
    }
}

/// A copy of a descriptor shares its position, which opening it again by name would not.
#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
