//! What one connection does in each step of a run.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::arguments::Load;
use super::plan::{PAGE_KEYS, Plan};
use super::report::Stats;
use super::s3::S3;

/// A prime above any count of objects, so that its multiples visit each of them once, out of order.
const STRIDE: u128 = (1 << 61) - 1;

#[derive(Clone, Copy)]
pub enum Step {
    /// Stores the objects that the load needs, which also warms the server up.
    Seed,
    MeasureUntil(Instant),
    CheckEtags,
    CleanUp,
}

/// A worker's objects are counted from zero: first those that it uploads, then its copies.
pub struct Worker {
    id: u64,
    s3: S3,
    plan: Arc<Plan>,
    random: SmallRng,
    /// How many objects may exist, counting one whose request failed.
    made: u64,
    uploaded: u64,
    operations: u64,
    /// Objects are deleted oldest first, sparing those that others read.
    deleted: Range<u64>,
    /// The ETags of the uploads, folded into one.
    etags: u128,
    pub stats: Stats,
}

impl Worker {
    pub fn new(id: u64, s3: S3, plan: Arc<Plan>) -> Self {
        let spared = if matches!(plan.load, Load::Delete | Load::Queue) { 0 } else { share(&plan, id) };
        let (random, stats) = (SmallRng::seed_from_u64(rand::random()), Stats::new());
        Self { id, s3, plan, random, made: 0, uploaded: 0, operations: 0, deleted: spared..spared, etags: 0, stats }
    }

    pub async fn run(&mut self, step: Step) -> Result<()> {
        let outcome = match step {
            Step::Seed => self.seed().await,
            Step::MeasureUntil(end) => self.measure(end).await,
            Step::CheckEtags => self.check_etags().await,
            Step::CleanUp => self.clean_up().await,
        };
        outcome.inspect_err(|_| self.plan.stop.cancel())
    }

    async fn seed(&mut self) -> Result<()> {
        self.s3.connection.open().await?;
        for _ in 0..share(&self.plan, self.id) {
            if self.plan.stop.is_cancelled() {
                break;
            }
            self.put().await?;
        }
        // All workers share these, so that even one key gets its versions quickly.
        let overwrites = (self.id..self.plan.overwrites).step_by(self.plan.workers as usize);
        for number in overwrites.take_while(|_| !self.plan.stop.is_cancelled()) {
            self.s3.put(self.plan.stored + number % self.plan.seeded).await?;
        }
        Ok(())
    }

    async fn measure(&mut self, until: Instant) -> Result<()> {
        let mut start = Instant::now();
        while !self.plan.stop.is_cancelled() && self.has_work() {
            let moved_bytes = self.operate().await?;
            let end = Instant::now();
            let share_left = until.saturating_duration_since(end).div_duration_f64(self.plan.duration);
            self.stats.record(end - start, moved_bytes, 1.0 - share_left);
            self.operations += 1;
            if end >= until {
                break;
            }
            start = end;
        }
        Ok(())
    }

    fn has_work(&self) -> bool {
        match self.plan.load {
            Load::Delete => self.can_delete(),
            _ => !self.plan.once || self.turn() < self.plan.readable(),
        }
    }

    /// Numbers the operations of all workers.
    fn turn(&self) -> u64 {
        self.operations * self.plan.workers + self.id
    }

    /// Does one operation, and returns how many bytes of an object it sent, fetched or copied.
    async fn operate(&mut self) -> Result<u64> {
        let seeded = if self.plan.once {
            (u128::from(self.turn()) * STRIDE % u128::from(self.plan.readable())) as u64
        } else {
            self.random.random_range(0..self.plan.readable())
        };
        let size = self.plan.payload.size;
        match self.choose() {
            Load::Put | Load::Mix => self.put().await.map(|()| size),
            Load::Get => self.s3.get(seeded).await.map(|()| size),
            Load::Head => self.s3.head(seeded).await.map(|()| 0),
            Load::List => self.s3.list((self.plan.stored > 0).then_some(seeded)).await.map(|()| 0),
            Load::Copy => {
                let copy = self.new_object();
                self.s3.copy(seeded, copy).await.map(|()| size)
            }
            Load::Delete => self.delete_oldest().await.map(|()| 0),
            Load::Queue => {
                self.put().await?;
                self.s3.peek(self.object(self.deleted.end)).await?;
                self.delete_oldest().await.map(|()| size)
            }
        }
    }

    async fn delete_oldest(&mut self) -> Result<()> {
        self.s3.delete(self.object(self.deleted.end)).await?;
        self.deleted.end += 1;
        Ok(())
    }

    fn choose(&mut self) -> Load {
        if self.plan.load != Load::Mix {
            return self.plan.load;
        }
        match self.random.random_range(0..100) {
            0..45 => Load::Get,
            45..75 => Load::Head,
            75..85 if self.can_delete() => Load::Delete,
            _ => Load::Put,
        }
    }

    async fn put(&mut self) -> Result<()> {
        let object = self.new_object();
        let md5 = self.s3.put(object).await?;
        self.uploaded += 1;
        self.etags = fold(self.etags, md5);
        if let Some(etag) = self.plan.etag_of(object) {
            etag.get_or_init(|| md5);
        }
        Ok(())
    }

    /// Hashes what was uploaded, now that doing so takes nothing from the server.
    async fn check_etags(&mut self) -> Result<()> {
        if !self.plan.checks_etags() {
            return Ok(());
        }
        let mut expected = 0;
        for index in 0..self.uploaded {
            if self.plan.stop.is_cancelled() {
                return Ok(());
            }
            expected = fold(expected, self.plan.payload.md5(self.object(index)));
            tokio::task::consume_budget().await;
        }
        ensure!(expected == self.etags, "a PUT gave an ETag that is not the MD5 of its bytes (see --opaque-etags)");
        Ok(())
    }

    async fn clean_up(&mut self) -> Result<()> {
        self.s3.connection.close();
        let mut left = (0..self.deleted.start.min(self.made)).chain(self.deleted.end..self.made);
        loop {
            let page: Vec<_> = left.by_ref().take(PAGE_KEYS as usize).map(|index| self.object(index)).collect();
            if page.is_empty() {
                return Ok(());
            }
            self.s3.delete_many(&page).await?;
        }
    }

    fn can_delete(&self) -> bool {
        self.deleted.end < self.made
    }

    fn new_object(&mut self) -> u64 {
        self.made += 1;
        self.object(self.made - 1)
    }

    fn object(&self, index: u64) -> u64 {
        self.plan.stored + index * self.plan.workers + self.id
    }
}

/// How many of the seeded objects a worker stores.
fn share(plan: &Plan, id: u64) -> u64 {
    plan.seeded.saturating_sub(id).div_ceil(plan.workers)
}

/// Depends on each ETag and on their order, and takes constant memory.
fn fold(folded: u128, md5: u128) -> u128 {
    folded.wrapping_mul(0x0100_0000_01b3).wrapping_add(md5)
}
