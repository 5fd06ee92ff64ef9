//! Refusing a job before it runs out of memory.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// Smaller needs are not worth asking the system about, unless the process has a limit.
const NEGLIGIBLE_BYTES: f64 = 96e6;

/// A job needs more memory than is free.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("this needs about {:.1} GB of memory, but {:.1} GB is free", needed / 1e9, free / 1e9)]
pub struct OutOfMemory {
    /// The bytes that the job needs.
    pub needed: f64,
    /// The bytes that are free.
    pub free: f64,
}

/// Checks that so many more bytes can be had, within the limits of the process (`ulimit -v` and
/// `-d`) and of its cgroup.
///
/// # Errors
/// If they cannot.
pub fn check_memory(needed: f64) -> Result<(), OutOfMemory> {
    let limit = address_limit();
    if needed < NEGLIGIBLE_BYTES && limit.is_none() {
        return Ok(());
    }
    let mut free = free_memory().map_or(f64::INFINITY, |bytes| bytes as f64);
    if let Some(limit) = limit {
        free = free.min(allocatable(needed, limit as f64));
    }
    if needed <= free { Ok(()) } else { Err(OutOfMemory { needed, free }) }
}

fn free_memory() -> Option<u64> {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
    let mut system = System::new_with_specifics(wanted).ok()?;
    let own = sysinfo::get_current_pid().ok()?;
    let only_own = ProcessesToUpdate::Some(&[own]);
    system.refresh_processes_specifics(only_own, false, ProcessRefreshKind::nothing());
    let cgroup = system.process(own).and_then(|process| process.cgroup_limits());
    // A cgroup's own count of free memory leaves out the page cache, which it can reclaim.
    let in_cgroup = (cgroup.or_else(|| system.cgroup_limits()))
        .filter(|limits| limits.total_memory < system.total_memory())
        .map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(in_cgroup.min(system.available_memory() + system.free_swap()))
}

#[cfg(unix)]
fn address_limit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].into_iter().filter_map(|kind| getrlimit(kind).current).min()
}

#[cfg(not(unix))]
fn address_limit() -> Option<u64> {
    None
}

/// How much of the need the allocator can meet. Only it knows what it has reserved and not used.
fn allocatable(needed: f64, limit: f64) -> f64 {
    /// Allocators round up, and small allocations follow the large one.
    const HEADROOM: f64 = 16e6;
    let reserve = |bytes: f64| {
        let mut block = Vec::<u8>::new();
        let is_reserved = block.try_reserve_exact((bytes + HEADROOM) as usize).is_ok();
        std::hint::black_box(block);
        is_reserved
    };
    let sizes = std::iter::successors(Some(needed.min(limit)), |bytes| Some(0.9 * bytes));
    sizes.take(50).find(|&bytes| reserve(bytes)).unwrap_or(0.0)
}
