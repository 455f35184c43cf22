//! A length of time, as flags and files give it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::Deserialize;

const SECONDS_A_DAY: u64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Time(pub Duration);

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let signed = text.parse().and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let duration = signed.ok().and_then(|signed| Duration::try_from(signed).ok());
        duration.map(Self).ok_or("expected a time such as 90s, 10m or 7d")
    }
}

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() / SECONDS_A_DAY {
            days @ 1.. if self.0 == Duration::from_secs(days * SECONDS_A_DAY) => write!(f, "{days}d"),
            _ => write!(f, "{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_shows_as_it_is_written() {
        for text in ["0s", "10m", "36h", "1d", "7d"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), text);
        }
    }
}
