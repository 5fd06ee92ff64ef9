//! The bytes of a file or a stream, which is opened once and can then be read at any place.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::error::Fault;
use crate::{check_memory, is_standard_stream};

pub(crate) enum Source {
    /// A regular file and its length.
    File(File, u64),
    Memory(Vec<u8>),
}

impl Source {
    /// Opens a path, and unpacks it if it is gzip.
    pub(crate) fn open(path: &Path) -> Result<Self, Fault> {
        let source = if is_standard_stream(path) {
            Self::Memory(read_to_end(io::stdin().lock())?)
        } else if path.is_dir() {
            return Err(Fault::Folder);
        } else {
            let file = File::open(path)?;
            match file.metadata()? {
                regular if regular.is_file() && regular.len() > 0 => {
                    Self::File(file, regular.len())
                }
                _ => Self::Memory(read_to_end(file)?),
            }
        };
        if source.start()?.starts_with(&[0x1f, 0x8b]) { source.unpacked() } else { Ok(source) }
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::File(_, length) => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Enough of the first bytes to tell the format.
    pub(crate) fn start(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader(0).take(32).read_to_end(&mut bytes).map(|_| bytes)
    }

    pub(crate) fn last_byte(&self) -> io::Result<Option<u8>> {
        let mut bytes = Vec::new();
        self.reader(self.len().saturating_sub(1)).take(1).read_to_end(&mut bytes)?;
        Ok(bytes.pop())
    }

    pub(crate) fn bytes(&self) -> Result<Cow<'_, [u8]>, Fault> {
        if let Self::Memory(bytes) = self {
            return Ok(bytes.into());
        }
        check_memory(self.len() as f64)?;
        let mut bytes = Vec::with_capacity(self.len() as usize);
        self.reader(0).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// A reader with a position of its own, so that threads can share the source.
    pub(crate) fn reader(&self, position: u64) -> Reader<'_> {
        Reader { source: self, position }
    }

    #[cfg(feature = "gzip")]
    fn unpacked(&self) -> Result<Self, Fault> {
        /// Past this size, the rest is measured before any more of it is held.
        const UNMEASURED_BYTES: u64 = 1 << 28;
        let unpack = || flate2::read::MultiGzDecoder::new(self.reader(0));
        let read = || {
            let mut stream = unpack();
            let mut bytes = read_to_end(stream.by_ref().take(UNMEASURED_BYTES))?;
            let mut length = bytes.len() as u64;
            while let more @ 1.. =
                io::copy(&mut stream.by_ref().take(length / 4 + 1), &mut io::sink())?
            {
                length += more;
                check_memory(length as f64)?;
            }
            if length > bytes.len() as u64 {
                bytes = Vec::with_capacity(length as usize);
                unpack().read_to_end(&mut bytes)?;
            }
            Ok(Self::Memory(bytes))
        };
        read().map_err(|fault| match fault {
            Fault::Io(why) => Fault::damaged("gzip", why),
            other => other,
        })
    }

    #[cfg(not(feature = "gzip"))]
    fn unpacked(&self) -> Result<Self, Fault> {
        Err(Fault::Feature("gzip"))
    }
}

/// Reads a stream of unknown length, for as long as there is memory for it.
fn read_to_end(mut stream: impl Read) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    loop {
        let room = (bytes.len() / 2).max(1 << 16);
        check_memory((bytes.len() + room) as f64)?;
        bytes.reserve_exact(room);
        if stream.by_ref().take(room as u64).read_to_end(&mut bytes)? < room {
            return Ok(bytes);
        }
    }
}

pub(crate) struct Reader<'a> {
    source: &'a Source,
    position: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.source {
            #[cfg(unix)]
            Source::File(file, _) => {
                std::os::unix::fs::FileExt::read_at(file, buffer, self.position)?
            }
            #[cfg(windows)]
            Source::File(file, _) => {
                std::os::windows::fs::FileExt::seek_read(file, buffer, self.position)?
            }
            Source::Memory(bytes) => {
                bytes.get(self.position as usize..).unwrap_or(&[]).read(buffer)?
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.source.len().checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
