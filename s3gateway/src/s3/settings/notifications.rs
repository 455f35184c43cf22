//! Which events of a bucket go to which webhooks. A queue, topic or function is the webhook that its ARN ends in.

use std::collections::HashSet;

use o3_proto::limits::MAX_KEY_BYTES;
use o3_proto::{Notification, Notifications, Settings};

use super::common::{invalid, rule_id};
use crate::http::{Element, Reply, Result, Xml, malformed};
use crate::s3::call::Call;

const ROOT: &str = "NotificationConfiguration";
/// Each is a rule's element if `Configuration` follows, and the element of its ARN as it is.
const DESTINATIONS: [&str; 3] = ["Topic", "Queue", "CloudFunction"];
const MAX_RULES: usize = 100;
const EVENTS: [(&str, &[&str]); 6] = [
    ("ObjectCreated", &["*", "Put", "Post", "Copy", "CompleteMultipartUpload"]),
    ("ObjectRemoved", &["*", "Delete", "DeleteMarkerCreated"]),
    ("LifecycleExpiration", &["*", "Delete", "DeleteMarkerCreated"]),
    ("ObjectTagging", &["*", "Put", "Delete"]),
    ("ObjectAcl", &["Put"]),
    ("ObjectRetention", &["Put"]),
];

pub fn parse(document: &[u8]) -> Result<Settings> {
    let configuration = Element::parse(document, ROOT)?;
    configuration.refuse_unimplemented(&["EventBridgeConfiguration"])?;
    if configuration.children.len() > MAX_RULES {
        return Err(invalid(format!("A bucket may have {MAX_RULES} notifications at most.")));
    }
    let mut ids = HashSet::new();
    let rules = configuration.children.iter().map(|rule| parse_rule(rule, rule_id(rule, "Id", &mut ids)?));
    let rules = rules.collect::<Result<Vec<_>>>()?;
    Ok(Settings { notifications: (!rules.is_empty()).then_some(Notifications { rules }), ..Settings::default() })
}

fn destination(element: &str) -> Option<&str> {
    element.strip_suffix("Configuration").filter(|name| DESTINATIONS.contains(name))
}

fn parse_rule(element: &Element, id: String) -> Result<Notification> {
    let unknown = || malformed(format_args!("{ROOT} cannot hold {:.64}", element.name));
    let destination = destination(&element.name).ok_or_else(unknown)?;
    let arn = element.only(&["Id", destination, "Event", "Filter"])?.required(destination)?.trim();
    let Some((_, webhook)) = arn.strip_prefix("arn:").and_then(|rest| rest.rsplit_once(':')) else {
        return Err(invalid(format!("A {destination} must be an ARN such as arn:aws:sqs:::WEBHOOK.")));
    };
    let events = element.words("Event");
    if events.is_empty() {
        return Err(malformed("a notification needs an Event"));
    }
    if let Some(event) = events.iter().find(|event| !is_sent(event)) {
        return Err(invalid(format!("The event {event:.64} is not one that this server sends.")));
    }
    let (webhook, arn, name) = (webhook.into(), arn.into(), element.name.clone());
    let mut rule = Notification { id, webhook, events, element: name, arn, ..Notification::default() };
    if let Some(filter) = element.child("Filter")?
        && let Some(terms) = filter.only(&["S3Key"])?.child("S3Key")?
    {
        terms.only(&["FilterRule"])?.all("FilterRule").try_for_each(|term| read_term(term, &mut rule))?;
    }
    Ok(rule)
}

fn is_sent(event: &str) -> bool {
    let Some((family, name)) = event.strip_prefix("s3:").and_then(|event| event.split_once(':')) else { return false };
    EVENTS.iter().any(|&(known, names)| known == family && names.contains(&name))
}

fn read_term(term: &Element, rule: &mut Notification) -> Result<()> {
    let slot = match term.only(&["Name", "Value"])?.required("Name")?.trim().to_ascii_lowercase().as_str() {
        "prefix" => &mut rule.prefix,
        "suffix" => &mut rule.suffix,
        _ => return Err(invalid("A filter rule's name must be prefix or suffix.".into())),
    };
    let value = term.required("Value")?;
    if value.len() > MAX_KEY_BYTES || slot.replace(value.into()).is_some() {
        return Err(invalid(format!("A filter may have one prefix and one suffix, of up to {MAX_KEY_BYTES} bytes.")));
    }
    Ok(())
}

pub fn show(call: &Call) -> Result<Reply> {
    let mut xml = Xml::new(ROOT);
    for rule in call.bucket.settings().notifications.iter().flat_map(|notifications| &notifications.rules) {
        let Some(destination) = destination(&rule.element) else { continue };
        xml.open(&rule.element).text("Id", &rule.id).text(destination, &rule.arn).each("Event", &rule.events);
        if rule.prefix.is_some() || rule.suffix.is_some() {
            xml.open("Filter").open("S3Key");
            for (name, value) in [("Prefix", &rule.prefix), ("Suffix", &rule.suffix)] {
                let Some(value) = value else { continue };
                xml.open("FilterRule").plain("Name", name).text("Value", value).close("FilterRule");
            }
            xml.close("S3Key").close("Filter");
        }
        xml.close(&rule.element);
    }
    Ok(xml.reply())
}
