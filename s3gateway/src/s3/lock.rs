//! Object Lock as S3 spells it: retentions, legal holds and a bucket's default. om enforces them.

use http::HeaderMap;
use o3_proto::{Bucket, LockMode, LockSettings, Properties, Retention, Settings, now_ms};

use super::call::Call;
use crate::http::{
    Code, Element, Headers, LEGAL_HOLD, LOCK_MODE, RETAIN_UNTIL, Reply, Result, Xml, legal_hold_name, lock_mode_name,
    malformed, parse_iso_ms, precise_iso_date,
};

const MAX_YEARS: u32 = 100;

fn mode_named(name: &str) -> Option<LockMode> {
    [LockMode::Governance, LockMode::Compliance].into_iter().find(|&mode| lock_mode_name(mode) == name.trim())
}

fn hold_named(name: &str) -> Option<bool> {
    [true, false].into_iter().find(|&is_on| legal_hold_name(is_on) == name.trim())
}

pub fn require_enabled(bucket: &Bucket) -> Result<()> {
    let disabled = || Code::InvalidRequest.because("The bucket does not have Object Lock enabled.");
    bucket.settings().lock.map(drop).ok_or_else(disabled)
}

pub fn add_from_headers(call: &Call, properties: &mut Properties) -> Result<()> {
    if !call.headers.has_prefix("x-amz-object-lock-") {
        return Ok(());
    }
    let (retention, hold) = (retention_from_headers(call.headers)?, hold_from_headers(call.headers)?);
    match require_enabled(call.bucket) {
        Ok(()) => (properties.retention, properties.legal_hold) = (retention, hold),
        Err(error) if retention.is_some() || hold == Some(true) => return Err(error),
        Err(_) => {}
    }
    Ok(())
}

pub fn retention_from_headers(headers: &HeaderMap) -> Result<Option<Retention>> {
    match (headers.text(LOCK_MODE)?.map(mode_named), headers.text(RETAIN_UNTIL)?.map(parse_iso_ms)) {
        (None, None) => Ok(None),
        (Some(Some(mode)), Some(Some(until_ms))) => retention(mode, until_ms).map(Some),
        _ => Err(Code::InvalidArgument.because(format!(
            "A retention needs {LOCK_MODE}, GOVERNANCE or COMPLIANCE, and {RETAIN_UNTIL}, an ISO 8601 time."
        ))),
    }
}

pub fn hold_from_headers(headers: &HeaderMap) -> Result<Option<bool>> {
    let invalid = || Code::InvalidArgument.because(format!("{LEGAL_HOLD} must be ON or OFF."));
    headers.text(LEGAL_HOLD)?.map(|name| hold_named(name).ok_or_else(invalid)).transpose()
}

fn retention(mode: LockMode, until_ms: u64) -> Result<Retention> {
    if until_ms <= now_ms() {
        return Err(Code::InvalidArgument.because("The retain-until date must be in the future."));
    }
    Ok(Retention { mode: mode.into(), until_ms })
}

fn required_mode(parent: &Element) -> Result<LockMode> {
    mode_named(parent.required("Mode")?).ok_or_else(|| malformed("Mode must be GOVERNANCE or COMPLIANCE"))
}

/// An empty document asks for no retention.
pub fn retention_from_xml(document: &[u8]) -> Result<Retention> {
    let stated = Element::parse(document, "Retention")?;
    stated.refuse_unimplemented(&["EventHold", "EventHoldDuration"])?;
    if stated.only(&["Mode", "RetainUntilDate"])?.children.is_empty() {
        return Ok(Retention::default());
    }
    let until_ms = parse_iso_ms(stated.required("RetainUntilDate")?);
    retention(required_mode(&stated)?, until_ms.ok_or_else(|| malformed("RetainUntilDate must be an ISO 8601 time"))?)
}

pub fn show_retention(retention: &Retention) -> Reply {
    let (mode, until) = (lock_mode_name(retention.mode()), precise_iso_date(retention.until_ms));
    Xml::new("Retention").plain("Mode", mode).plain("RetainUntilDate", &until).reply()
}

pub fn hold_from_xml(document: &[u8]) -> Result<bool> {
    let hold = Element::parse(document, "LegalHold")?;
    hold_named(hold.only(&["Status"])?.required("Status")?).ok_or_else(|| malformed("Status must be ON or OFF"))
}

pub fn show_hold(is_on: bool) -> Reply {
    Xml::new("LegalHold").plain("Status", legal_hold_name(is_on)).reply()
}

pub fn parse(document: &[u8]) -> Result<Settings> {
    let configuration = Element::parse(document, "ObjectLockConfiguration")?;
    if configuration.only(&["ObjectLockEnabled", "Rule"])?.required("ObjectLockEnabled")?.trim() != "Enabled" {
        return Err(malformed("ObjectLockEnabled must be Enabled"));
    }
    let lock = configuration.child("Rule")?.map(default_retention).transpose()?;
    Ok(Settings { lock: Some(lock.unwrap_or_default()), ..Settings::default() })
}

fn default_retention(rule: &Element) -> Result<LockSettings> {
    let default = rule.only(&["DefaultRetention"])?.required_child("DefaultRetention")?;
    default.refuse_unimplemented(&["DefaultEventHold"])?;
    let mode = required_mode(default.only(&["Mode", "Days", "Years"])?)?.into();
    let period = |count: i64, most: u32| {
        let count = u32::try_from(count).ok().filter(|count| (1..=most).contains(count));
        let rule = || format!("A default retention must be from 1 day to {MAX_YEARS} years.");
        count.ok_or_else(|| Code::InvalidRetentionPeriod.because(rule()))
    };
    match (default.number("Days")?, default.number("Years")?) {
        (Some(days), None) => Ok(LockSettings { mode, days: period(days, MAX_YEARS * 365)?, years: 0 }),
        (None, Some(years)) => Ok(LockSettings { mode, days: 0, years: period(years, MAX_YEARS)? }),
        _ => Err(malformed("DefaultRetention must have either Days or Years")),
    }
}

pub fn show(call: &Call) -> Result<Reply> {
    let missing = || Code::ObjectLockConfigurationNotFoundError.because("The bucket has no Object Lock.");
    let lock = call.bucket.settings().lock.ok_or_else(missing)?;
    let mut xml = Xml::new("ObjectLockConfiguration");
    xml.plain("ObjectLockEnabled", "Enabled");
    if lock.mode() != LockMode::None {
        let (unit, count) = if lock.years > 0 { ("Years", lock.years) } else { ("Days", lock.days) };
        xml.open("Rule").open("DefaultRetention").plain("Mode", lock_mode_name(lock.mode())).number(unit, count);
        xml.close("DefaultRetention").close("Rule");
    }
    Ok(xml.reply())
}
