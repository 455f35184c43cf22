//! What Object Lock forbids, by one rule for om and for a gateway's dry run.

use crate::{LockMode, Object, Retention};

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
