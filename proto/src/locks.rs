//! What Object Lock forbids, by one rule for om and for a gateway's dry run.

use crate::{DAY_MS, LockMode, LockSettings, Object, Retention};

impl Object {
    /// Whether this version may not be removed.
    pub fn is_protected(&self, now_ms: u64, bypass_governance: bool) -> bool {
        self.properties().legal_hold == Some(true) || self.binding_retention(now_ms, bypass_governance).is_some()
    }

    pub fn binding_retention(&self, now_ms: u64, bypass_governance: bool) -> Option<Retention> {
        let in_force = self.properties().retention.filter(|retention| retention.until_ms > now_ms);
        in_force.filter(|retention| !(bypass_governance && retention.mode() == LockMode::Governance))
    }
}

impl LockSettings {
    /// What a new version gets if it has no retention of its own.
    pub fn default_retention(&self, now_ms: u64) -> Option<Retention> {
        // Years are rounded up, so that they cover their leap days.
        let days = u64::from(self.days) + (u64::from(self.years) * 1461).div_ceil(4);
        let until_ms = now_ms.saturating_add(days.saturating_mul(DAY_MS));
        (self.mode() != LockMode::None).then_some(Retention { mode: self.mode, until_ms })
    }
}

impl Retention {
    /// Whether it is no weaker than another in either mode or date.
    pub fn covers(&self, other: &Self) -> bool {
        self.mode() >= other.mode() && self.until_ms >= other.until_ms
    }
}
