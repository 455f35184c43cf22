//! Takes snapshots on a schedule, and deletes those that the schedule no longer keeps.

use o3_proto::limits::{MAX_SCHEDULES, MAX_SNAPSHOTS, check_snapshot_name};
use o3_proto::{ErrorKind, Result, RunSchedule, Schedule, SetSchedule};

use crate::db::Txn;

const MAX_SCHEDULE_NAME_BYTES: usize = 64;
/// A schedule that is told to keep far fewer comes down to that over its next runs.
const MAX_DELETIONS_PER_RUN: usize = 16;

pub fn set(txn: &mut Txn, command: SetSchedule) -> Result<()> {
    let (mut bucket, schedule) =
        (txn.catalog().bucket_by_id(command.bucket)?.clone(), command.schedule.unwrap_or_default());
    check_snapshot_name(&schedule.name)?;
    let old = bucket.schedules.extract_if(.., |old| old.name == schedule.name).next();
    let refuse = |fault: String| Err(ErrorKind::InvalidArgument.because(fault));
    match schedule.keep {
        0 if old.is_none() => return refuse(format!("there is no schedule {:?}", schedule.name)),
        0 => {}
        MAX_SNAPSHOTS.. => return refuse(format!("a schedule must keep fewer than {MAX_SNAPSHOTS} snapshots")),
        _ if schedule.every_seconds == 0 => return refuse("a schedule's period must be a second or more".into()),
        _ if schedule.name.len() > MAX_SCHEDULE_NAME_BYTES => {
            return refuse(format!("a schedule's name may have {MAX_SCHEDULE_NAME_BYTES} characters at most"));
        }
        _ if bucket.schedules.len() == MAX_SCHEDULES => {
            return refuse(format!("a bucket may have {MAX_SCHEDULES} schedules at most"));
        }
        _ => bucket.schedules.push(Schedule { last_ms: old.map_or(0, |old| old.last_ms), ..schedule }),
    }
    txn.save_bucket(bucket);
    Ok(())
}

pub fn run(txn: &mut Txn, command: RunSchedule) -> Result<()> {
    let (mut bucket, now_ms) = (txn.catalog().bucket_by_id(command.bucket)?.clone(), txn.now_ms());
    let due = bucket.schedules.iter_mut().find(|schedule| schedule.name == command.name && schedule.is_due(now_ms));
    let Some(schedule) = due else { return Ok(()) };
    schedule.last_ms = now_ms;
    let keep = schedule.keep as usize;
    txn.save_bucket(bucket);

    // The old ones go first, to make room. If the new one cannot be taken, the whole command is undone.
    let own: Vec<_> =
        super::all(txn, command.bucket)?.into_iter().filter(|snapshot| snapshot.schedule == command.name).collect();
    for old in own.iter().take((own.len() + 1).saturating_sub(keep).min(MAX_DELETIONS_PER_RUN)) {
        super::delete(txn, command.bucket, &old.name)?;
    }
    let time = jiff::Timestamp::from_millisecond(now_ms as i64).unwrap_or_default().strftime("%Y%m%d-%H%M%S");
    super::create(txn, command.bucket, format!("{}-{time}", command.name), command.name).map(drop)
}
