//! The memory that this process may use, and the default of `limits.world_memory`, which follows it.

use std::sync::LazyLock;

use greenroom_engine::Limits;
use rustix::process::{Resource, getrlimit};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// A third of the process's memory in whole MiB, since the process may take twice the limit. It is looked up once, so
/// that a reload finds the same settings.
pub fn world_memory() -> usize {
    static FITTED: LazyLock<usize> = LazyLock::new(|| {
        let third = (process_memory() / 3) as usize & !((1 << 20) - 1);
        third.clamp(1 << 20, Limits::default().world_memory)
    });
    *FITTED
}

/// The least of the machine's memory, the control group's limit, and the process's own limits.
pub fn process_memory() -> u64 {
    let limits = [machine_memory(), getrlimit(Resource::Data).current, getrlimit(Resource::As).current];
    limits.into_iter().flatten().min().unwrap_or(u64::MAX)
}

/// The control group's memory limit if there is one, or else the machine's memory. `None` on a system that does not
/// say.
fn machine_memory() -> Option<u64> {
    let (mut system, me) = (System::new().ok()?, Pid::from_u32(std::process::id()));
    system.refresh_memory();
    let bare = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[me]), false, bare);
    let group = system.process(me).and_then(|process| process.cgroup_limits());
    Some(group.map_or(system.total_memory(), |limits| limits.total_memory)).filter(|bytes| *bytes > 0)
}
