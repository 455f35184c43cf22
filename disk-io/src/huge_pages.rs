//! Huge pages make a busy server much faster, and a quiet one a third larger. So they are put off until there is work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use nix::sys::prctl;
use nix::sys::resource::{UsageWho, getrusage};

/// A process that has touched this many small pages is no longer small.
const MAX_FAULTS: i64 = 6000;

static IS_PUT_OFF: AtomicBool = AtomicBool::new(false);

/// Until the process has grown, or calls `resume`.
pub fn put_off() -> nix::Result<()> {
    if !prctl::get_thp_disable()? {
        prctl::set_thp_disable(true)?;
        IS_PUT_OFF.store(true, Ordering::Relaxed);
        thread::spawn(|| {
            while getrusage(UsageWho::RUSAGE_SELF).is_ok_and(|usage| usage.minor_page_faults() < MAX_FAULTS) {
                thread::sleep(Duration::from_millis(100));
            }
            resume();
        });
    }
    Ok(())
}

/// Call it before taking memory for direct I/O, which is a fifth slower from small pages.
pub fn resume() {
    if IS_PUT_OFF.load(Ordering::Relaxed) && prctl::set_thp_disable(false).is_ok() {
        IS_PUT_OFF.store(false, Ordering::Relaxed);
    }
}
