//! Three-valued logic, so that one question can stand for many requests.

use std::ops::Not;

/// Whether something holds for none, perhaps some, or all of the requests that a question stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    Never,
    Perhaps,
    Always,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Always } else { Self::Never }
    }
}

impl Truth {
    /// For a question that stands for both.
    pub fn merged(self, other: Self) -> Self {
        if self == other { self } else { Self::Perhaps }
    }

    /// For a match on a name that may mean someone else: it grants nothing, and exempts from no `Deny`.
    pub fn doubted_if(self, is_doubtful: bool) -> Self {
        if is_doubtful { self.min(Self::Perhaps) } else { self }
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        if self == Self::Perhaps { self } else { (self == Self::Never).into() }
    }
}
