use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Smaller needs are not worth asking the system about.
const NEGLIGIBLE_BYTES: f64 = 64e6;

/// A job needs more memory than is free.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("this needs about {:.1} GB of memory, but {:.1} GB is free", needed / 1e9, free / 1e9)]
pub struct OutOfMemory {
    /// The bytes that the job needs.
    pub needed: f64,
    /// The bytes that are free.
    pub free: f64,
}

/// Checks that so many more bytes can be had, within any limit on the container.
///
/// # Errors
/// If they cannot.
pub fn check_memory(needed: f64) -> Result<(), OutOfMemory> {
    if needed < NEGLIGIBLE_BYTES || !sysinfo::IS_SUPPORTED_SYSTEM {
        return Ok(());
    }
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
    let system = System::new_with_specifics(wanted);
    let in_container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let free = (system.available_memory() + system.free_swap())
        .min(in_container.unwrap_or(u64::MAX)) as f64;
    if needed <= free { Ok(()) } else { Err(OutOfMemory { needed, free }) }
}
