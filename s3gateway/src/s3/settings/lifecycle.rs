//! A bucket's lifecycle rules as XML, and the headers that say when they will act. A background job runs them.

use std::collections::HashSet;

use o3_proto::limits::MAX_KEY_BYTES;
use o3_proto::{DAY_MS, FilterForm, Lifecycle, LifecycleRule, Object, Settings, Upload};
use o3_store::lifecycle::{abort_time_of, expiry_of};

use super::common::{absent, invalid, rule_id};
use crate::http::{COMPONENT, Code, Element, Headers, Reply, Result, Xml, encode, http_date, malformed, parse_iso_ms};
use crate::s3::call::Call;
use crate::s3::tags;

const MAX_RULES: usize = 1000;
const MAX_NEWER_VERSIONS: u32 = 100;
pub const TRANSITION_MINIMUM: &str = "x-amz-transition-default-minimum-object-size";
/// The first is the default.
const TRANSITION_MINIMA: [&str; 2] = ["all_storage_classes_128K", "varies_by_storage_class"];
const LARGER: &str = "ObjectSizeGreaterThan";
const SMALLER: &str = "ObjectSizeLessThan";
const NONCURRENT: &str = "NoncurrentVersionExpiration";
const ABORT: &str = "AbortIncompleteMultipartUpload";

impl Reply {
    pub fn set_expiration(&mut self, call: &Call, current: &Object) -> &mut Self {
        let rules = call.bucket.settings().lifecycle.as_ref();
        let Some((ms, rule)) = rules.and_then(|rules| expiry_of(rules, call.key, current)) else { return self };
        let (date, rule) = (http_date(ms), encode(rule, COMPONENT));
        self.set("x-amz-expiration", format!(r#"expiry-date="{date}", rule-id="{rule}""#))
    }

    pub fn with_abort_date(self, call: &Call, upload: &Upload) -> Self {
        let rules = call.bucket.settings().lifecycle.as_ref();
        let Some((ms, rule)) = rules.and_then(|rules| abort_time_of(rules, upload)) else { return self };
        self.with("x-amz-abort-date", http_date(ms)).with("x-amz-abort-rule-id", rule)
    }
}

pub fn parse_with_header(call: &Call, document: &[u8]) -> Result<Settings> {
    let mut settings = parse(document)?;
    if let (Some(lifecycle), Some(minimum)) = (&mut settings.lifecycle, call.headers.text(TRANSITION_MINIMUM)?) {
        if !TRANSITION_MINIMA.contains(&minimum) {
            return Err(invalid(format!("{TRANSITION_MINIMUM} must be {}.", TRANSITION_MINIMA.join(" or "))));
        }
        lifecycle.transition_minimum = minimum.into();
    }
    Ok(settings)
}

pub fn parse(document: &[u8]) -> Result<Settings> {
    let configuration = Element::parse(document, "LifecycleConfiguration")?;
    if !(1..=MAX_RULES).contains(&configuration.only(&["Rule"])?.children.len()) {
        return Err(Code::InvalidRequest.because(format!("A lifecycle must have from 1 to {MAX_RULES} rules.")));
    }
    let mut ids = HashSet::new();
    let rules = configuration.all("Rule").map(|rule| parse_rule(rule, rule_id(rule, "ID", &mut ids)?));
    let lifecycle = Lifecycle { rules: rules.collect::<Result<_>>()?, transition_minimum: TRANSITION_MINIMA[0].into() };
    Ok(Settings { lifecycle: Some(lifecycle), ..Settings::default() })
}

fn parse_rule(element: &Element, id: String) -> Result<LifecycleRule> {
    if element.children.iter().any(|child| child.name.ends_with("Transition")) {
        return Err(Code::InvalidStorageClass.because("The only storage class is STANDARD, so nothing can transition."));
    }
    element.only(&["ID", "Status", "Prefix", "Filter", "Expiration", NONCURRENT, ABORT])?;
    let enabled = match element.required("Status")?.trim() {
        "Enabled" => true,
        "Disabled" => false,
        _ => return Err(malformed("Status must be Enabled or Disabled")),
    };
    let mut rule = LifecycleRule { id, enabled, ..LifecycleRule::default() };
    read_filter(element, &mut rule)?;
    if let Some(expiration) = element.child("Expiration")? {
        read_expiration(expiration, &mut rule)?;
    }
    if let Some(noncurrent) = element.child(NONCURRENT)? {
        noncurrent.only(&["NoncurrentDays", "NewerNoncurrentVersions"])?.required("NoncurrentDays")?;
        rule.noncurrent_days = count(noncurrent, "NoncurrentDays", u32::MAX)?;
        rule.newer_noncurrent_versions = count(noncurrent, "NewerNoncurrentVersions", MAX_NEWER_VERSIONS)?;
    }
    if let Some(abort) = element.child(ABORT)? {
        abort.only(&["DaysAfterInitiation"])?.required("DaysAfterInitiation")?;
        rule.abort_uploads_after_days = count(abort, "DaysAfterInitiation", u32::MAX)?;
    }

    if !element.children.iter().any(|child| ["Expiration", NONCURRENT, ABORT].contains(&&*child.name)) {
        return Err(Code::InvalidRequest.because("A lifecycle rule needs at least one action."));
    }
    let looks_at_objects = !rule.tags.is_empty() || rule.larger_than.or(rule.smaller_than).is_some();
    if looks_at_objects && (rule.abort_uploads_after_days.is_some() || rule.expire_delete_markers == Some(true)) {
        return Err(Code::InvalidRequest.because("A rule for uploads or delete markers can filter by prefix alone."));
    }
    Ok(rule)
}

fn read_filter(element: &Element, rule: &mut LifecycleRule) -> Result<()> {
    let (form, terms) = match (element.child("Filter")?, element.child("Prefix")?) {
        (Some(_), Some(_)) => return Err(malformed("a Rule cannot have both a Filter and a Prefix")),
        (None, Some(_)) => (FilterForm::BarePrefix, element),
        // Taking a forgotten filter for an empty one would expire the whole bucket.
        (None, None) => return Err(malformed("a Rule needs a Filter, which may be empty, or a Prefix")),
        (Some(filter), None) if filter.children.len() > 1 => {
            return Err(malformed("a Filter with several terms must put them in an And"));
        }
        (Some(filter), None) => {
            let (form, terms) =
                filter.child("And")?.map_or((FilterForm::Filter, filter), |and| (FilterForm::FilterAnd, and));
            if !terms.text.trim().is_empty() {
                return Err(malformed("a Filter holds elements, not text"));
            }
            (form, terms.only(&["Prefix", "Tag", LARGER, SMALLER])?)
        }
    };
    rule.set_form(form);
    rule.prefix = terms.optional("Prefix")?.map(String::from);
    (rule.tags, rule.larger_than, rule.smaller_than) =
        (tags::among(terms)?, terms.number(LARGER)?, terms.number(SMALLER)?);
    tags::checked(rule.tags.clone(), tags::MAX_OBJECT_TAGS)?;
    if rule.prefix.as_ref().is_some_and(|prefix| prefix.len() > MAX_KEY_BYTES) {
        return Err(invalid(format!("A rule's prefix may have {MAX_KEY_BYTES} bytes at most.")));
    }
    match rule.smaller_than {
        Some(end) if end <= rule.larger_than.unwrap_or(0) => Err(invalid(format!("{SMALLER} must exceed {LARGER}."))),
        _ => Ok(()),
    }
}

fn read_expiration(expiration: &Element, rule: &mut LifecycleRule) -> Result<()> {
    expiration.only(&["Days", "Date", "ExpiredObjectDeleteMarker"])?;
    let midnight = |text| {
        let ms = parse_iso_ms(text).filter(|ms| ms % DAY_MS == 0);
        ms.ok_or_else(|| invalid("An expiration's Date must be a midnight in UTC, in ISO 8601 form.".into()))
    };
    rule.expire_after_days = count(expiration, "Days", u32::MAX)?;
    rule.expire_at_ms = expiration.optional("Date")?.map(midnight).transpose()?;
    rule.expire_delete_markers = expiration.flag("ExpiredObjectDeleteMarker")?;
    match (rule.expire_after_days, rule.expire_at_ms, rule.expire_delete_markers) {
        (None, None, Some(_)) | (Some(_), None, None | Some(false)) | (None, Some(_), None | Some(false)) => Ok(()),
        _ => Err(malformed("an Expiration has one of Days, Date and ExpiredObjectDeleteMarker")),
    }
}

fn count(parent: &Element, name: &str, most: u32) -> Result<Option<u32>> {
    let in_range = |number: i32| u32::try_from(number).ok().filter(|number| (1..=most).contains(number));
    let refusal = || invalid(format!("{name} must be from 1 to {}.", most.min(i32::MAX as u32)));
    parent.number(name)?.map(|number| in_range(number).ok_or_else(refusal)).transpose()
}

pub fn show(call: &Call) -> Result<Reply> {
    let missing = || absent(Code::NoSuchLifecycleConfiguration, "lifecycle");
    let lifecycle = call.bucket.settings().lifecycle.as_ref().ok_or_else(missing)?;
    let mut xml = Xml::new("LifecycleConfiguration");
    for rule in &lifecycle.rules {
        write_filter(xml.open("Rule").text("ID", &rule.id), rule);
        write_actions(xml.plain("Status", if rule.enabled { "Enabled" } else { "Disabled" }), rule);
        xml.close("Rule");
    }
    Ok(xml.reply().with(TRANSITION_MINIMUM, &lifecycle.transition_minimum))
}

fn write_filter(xml: &mut Xml, rule: &LifecycleRule) {
    let (start, end) = match rule.form() {
        FilterForm::BarePrefix => ("", ""),
        FilterForm::Filter => ("<Filter>", "</Filter>"),
        FilterForm::FilterAnd => ("<Filter><And>", "</And></Filter>"),
    };
    xml.markup(start).each("Prefix", &rule.prefix).tags(&rule.tags);
    xml.each(LARGER, rule.larger_than).each(SMALLER, rule.smaller_than).markup(end);
}

fn write_actions(xml: &mut Xml, rule: &LifecycleRule) {
    if rule.expire_after_days.is_some() || rule.expire_at_ms.is_some() || rule.expire_delete_markers.is_some() {
        xml.open("Expiration").each("Days", rule.expire_after_days);
        if let Some(ms) = rule.expire_at_ms {
            xml.date("Date", ms);
        }
        xml.each("ExpiredObjectDeleteMarker", rule.expire_delete_markers).close("Expiration");
    }
    if let Some(days) = rule.noncurrent_days {
        xml.open(NONCURRENT).number("NoncurrentDays", days);
        xml.each("NewerNoncurrentVersions", rule.newer_noncurrent_versions).close(NONCURRENT);
    }
    if let Some(days) = rule.abort_uploads_after_days {
        xml.open(ABORT).number("DaysAfterInitiation", days).close(ABORT);
    }
}
