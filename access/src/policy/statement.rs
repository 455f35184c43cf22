//! One statement: whom, what and where it covers, and on which conditions.

use o3_proto::limits::check_identifier;

use super::arn::{self, Arn};
use super::condition::Condition;
use super::json::{Json, Object, Parsed};
use super::key::Key;
use super::pattern::{Pattern, Syntax};
use super::question::{PolicyKind, Question};
use super::truth::Truth;
use crate::action::{Action, ActionSet, KMS_ACTIONS, UNUSED_ACTIONS};

pub struct Statement {
    pub allows: bool,
    /// Only a bucket's policy has them.
    principals: Option<Listed<Subject>>,
    actions: ActionSet,
    resources: Listed<Arn>,
    conditions: Vec<Condition>,
}

/// An element such as `Resource`, or if `negated`, `NotResource`.
struct Listed<T> {
    items: Vec<T>,
    negated: bool,
}

#[derive(PartialEq)]
enum Subject {
    /// Anonymous callers too.
    Everyone,
    User(String),
}

impl Statement {
    pub fn deny_all() -> Self {
        let resources = Listed { items: vec![Arn::Everything], negated: false };
        Self { allows: false, principals: None, actions: ActionSet::of(|_| true), resources, conditions: Vec::new() }
    }

    pub fn parse(statement: Json, syntax: &mut Syntax) -> Parsed<Self> {
        let mut given = statement.object("a statement")?;
        given.text("Sid")?;
        let effect = given.text("Effect")?;
        let principals = listed(&mut given, "Principal", principals)?;
        let actions = listed(&mut given, "Action", |json| json.each("Action", |name| Ok(name.to_owned())))?;
        let resources = listed(&mut given, "Resource", |json| json.each("Resource", |arn| Arn::parse(arn, syntax)))?;
        let conditions = given.take("Condition").map(|block| Condition::parse_all(block, syntax)).transpose()?;
        given.finish()?;

        let allows = match effect.as_deref() {
            Some("Allow") => true,
            Some("Deny") => false,
            _ => return Err("the Effect must be Allow or Deny".into()),
        };
        if allows && principals.as_ref().is_some_and(|principals| principals.negated) {
            return Err("NotPrincipal goes only with Deny".into());
        }
        let actions = action_set(&actions.ok_or("there is no Action")?, allows)?;
        let conditions = conditions.unwrap_or_default();
        let tests_tags = conditions.iter().any(|condition| matches!(condition.key, Key::ExistingTag(_)));
        if tests_tags && !actions.any(Action::sees_existing_tags) {
            return Err("s3:ExistingObjectTag applies to none of the actions".into());
        }
        let resources = resources.ok_or("there is no Resource")?;
        let can_apply = |action: Action| resources.items.iter().any(|arn| arn.can_be_of_kind(action.is_on_objects()));
        if !allows && !resources.negated && actions.any(|_| true) && !actions.any(can_apply) {
            return Err("the Deny can never apply: actions on objects need BUCKET/KEY, and the others BUCKET".into());
        }
        Ok(Self { allows, principals, actions, resources, conditions })
    }

    pub fn resources(&self) -> impl Iterator<Item = &Arn> {
        self.resources.items.iter()
    }

    pub fn check_for_bucket(&self, bucket: &str) -> Parsed<()> {
        if self.principals.is_none() {
            return Err("there is no Principal".into());
        }
        if !self.resources().all(|arn| arn.can_name(bucket)) {
            return Err(format!("each Resource must be arn:aws:s3:::{bucket}, or keys below it"));
        }
        if self.actions.any(|_| true) && !self.actions.any(Action::is_s3) {
            return Err("a bucket's policy covers only s3 actions".into());
        }
        Ok(())
    }

    pub fn check_for_caller(&self) -> Parsed<()> {
        self.principals.as_ref().map_or(Ok(()), |_| Err("only a bucket's policy can have a Principal".into()))
    }

    pub fn applies(&self, question: &Question, kind: PolicyKind) -> Truth {
        if !self.actions.contains(question.action) {
            return Truth::Never;
        }
        let has_inherited_name = question.has_inherited_name(kind);
        let is_caller = |principal: &Subject| match principal {
            Subject::Everyone => Truth::Always,
            Subject::User(name) => Truth::from(question.caller.is(name)).doubted_if(has_inherited_name),
        };
        let mut holds = self.principals.as_ref().map_or(Truth::Always, |principals| principals.hold(is_caller));
        if holds == Truth::Never {
            return holds;
        }
        // Where a name can only take rights away, it may be a link's.
        let through_links = kind == PolicyKind::Session || !(self.allows || self.resources.negated);
        let is_named =
            |arn: &Arn| arn.matches(question, kind, through_links).doubted_if(has_inherited_name && arn.has_variable());
        holds = holds.min(self.resources.hold(is_named));
        for condition in &self.conditions {
            if holds != Truth::Never {
                holds = holds.min(condition.holds(question, kind));
            }
        }
        holds
    }

    pub fn is_public(&self) -> bool {
        self.allows
            && self.principals.as_ref().is_some_and(|principals| principals.items.contains(&Subject::Everyone))
            && !self.conditions.iter().any(Condition::excludes_the_public)
    }
}

impl<T> Listed<T> {
    fn hold(&self, test: impl Fn(&T) -> Truth) -> Truth {
        let any = self.items.iter().map(test).max().unwrap_or(Truth::Never);
        if self.negated { !any } else { any }
    }
}

fn listed<T>(given: &mut Object, name: &str, parse: impl FnOnce(Json) -> Parsed<Vec<T>>) -> Parsed<Option<Listed<T>>> {
    let (json, negated) = match (given.take(name), given.take(&format!("Not{name}"))) {
        (None, None) => return Ok(None),
        (Some(json), None) => (json, false),
        (None, Some(json)) => (json, true),
        (Some(_), Some(_)) => return Err(format!("there is both {name} and Not{name}")),
    };
    Ok(Some(Listed { items: parse(json)?, negated }))
}

fn principals(json: Json) -> Parsed<Vec<Subject>> {
    if matches!(&json, Json::Text(text) if text == "*") {
        return Ok(vec![Subject::Everyone]);
    }
    let mut found = Vec::new();
    for (kind, names) in json.object("a Principal other than *")?.entries() {
        if kind != "AWS" && kind != "CanonicalUser" {
            return Err(format!("there is no {kind:.64} principal here: use AWS or CanonicalUser"));
        }
        found.extend(names.each("Principal", principal)?);
    }
    if found.is_empty() { Err("Principal is empty".into()) } else { Ok(found) }
}

fn principal(text: &str) -> Parsed<Subject> {
    if text == "*" {
        return Ok(Subject::Everyone);
    }
    let name = arn::user_in(text).filter(|name| check_identifier("user name", name).is_ok());
    let invalid = || format!("the principal {text:.200} is not *, a user's name or arn:aws:iam:::user/NAME");
    name.map(|name| Subject::User(name.into())).ok_or_else(invalid)
}

fn action_set(names: &Listed<String>, allows: bool) -> Parsed<ActionSet> {
    let known = |names: &'static str| names.split(' ').map(str::to_ascii_lowercase);
    let used: Vec<_> = Action::ALL.iter().map(|action| action.name().to_ascii_lowercase()).collect();
    let unused: Vec<_> = known(UNUSED_ACTIONS).chain(known(KMS_ACTIONS).filter(|_| allows)).collect();
    let parse = |name: &String| {
        let pattern = Syntax::new(false).with_wildcards(&name.to_ascii_lowercase())?;
        let is_known = used.iter().chain(&unused).any(|known| pattern.matches(known, None));
        if is_known { Ok(pattern) } else { Err(format!("the action {name:.64} is unknown")) }
    };
    let patterns: Vec<Pattern> = names.items.iter().map(parse).collect::<Parsed<_>>()?;
    let is_named = |action: Action| patterns.iter().any(|pattern| pattern.matches(&used[action as usize], None));
    Ok(ActionSet::of(|action| is_named(action) != names.negated))
}
