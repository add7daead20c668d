//! Asking for memory before it is needed.

use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// The limit of the container that this runs in. Linux grants memory past it, and kills the process that uses it.
static CONTAINER_BYTES: LazyLock<Option<u64>> = LazyLock::new(|| {
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    // Without `/proc` the total is zero, and asking for the limits would panic.
    let limits = (system.total_memory() > 0).then(|| system.cgroup_limits())??;
    Some(limits.total_memory).filter(|&limit| limit < system.total_memory())
});

/// Whether the system would grant this many bytes now. Nothing is touched, so asking costs nothing.
pub fn fits_in_memory(bytes: usize) -> bool {
    let mut room = Vec::<u8>::new();
    let fits = CONTAINER_BYTES.is_none_or(|limit| bytes as u64 <= limit) && room.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(room);
    fits
}
