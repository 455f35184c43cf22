//! The ARNs in a statement's `Resource`.
//!
//! `arn:aws:s3:::NAME` is a bucket of the holder's own volume, and `arn:aws:s3::VOLUME:NAME` one of any. A bucket goes
//! by its real name whatever link it is reached through, so that a new link gets around no rule.

use o3_proto::limits::check_identifier;
use o3_proto::{Bucket, Catalog};

use super::json::Parsed;
use super::pattern::{Pattern, Syntax};
use super::question::{PolicyKind, Question};
use super::truth::Truth;
use crate::resource::Resource;

pub enum Arn {
    Everything,
    S3 {
        volume: Option<Pattern>,
        path: Pattern,
    },
    Users(Pattern),
    Volumes(Pattern),
    /// It names nothing here.
    Kms,
}

impl Arn {
    pub fn parse(text: &str, syntax: &mut Syntax) -> Parsed<Self> {
        if text == "*" {
            return Ok(Self::Everything);
        }
        let invalid = || format!("{text:.200} is not a resource such as arn:aws:s3:::bucket/key");
        let [service, region, account, path] = fields(text).ok_or_else(invalid)?;
        Ok(match (service, region) {
            ("s3", "" | "*") => {
                let volume = (!account.is_empty()).then(|| syntax.with_wildcards(account)).transpose()?;
                Self::S3 { volume, path: syntax.with_wildcards(path)? }
            }
            ("iam", "") => {
                let path = user_in(text).map_or_else(|| path.into(), |name| format!("user/{name}"));
                Self::Users(syntax.with_wildcards(&path)?)
            }
            ("o3", "") => Self::Volumes(syntax.with_wildcards(path)?),
            ("kms", _) => Self::Kms,
            _ => return Err(invalid()),
        })
    }

    /// With `through_links`, a link's full name stands for its target too.
    pub fn matches(&self, question: &Question, kind: PolicyKind, through_links: bool) -> Truth {
        let name = question.user_name();
        let matches = |pattern: &Pattern, path: &str| match question.resource {
            Resource::Tree { .. } => pattern.matches_from(path, name),
            _ => pattern.matches(path, name).into(),
        };
        match (self, question.resource) {
            (Self::Everything, _) => Truth::Always,
            (Self::Users(path), Resource::User(_))
            | (Self::Volumes(path), Resource::Volume(_) | Resource::NewVolume(_)) => matches(path, question.path()),
            (Self::Users(_) | Self::Volumes(_) | Self::Kms, _)
            | (_, Resource::User(_) | Resource::Volume(_) | Resource::NewVolume(_)) => Truth::Never,
            (Self::S3 { path, .. }, _) if kind == PolicyKind::Bucket => matches(path, question.path()),
            (Self::S3 { volume, path }, _) => {
                if let (true, Some(bucket)) = (through_links, question.resource.bucket())
                    && let Some(catalog) = &question.caller.catalog
                    && let Some(link) = self.link(question.caller.volume(), catalog)
                    && link.link_target == Some(bucket.id)
                {
                    return matches(path, &[&link.name, &question.path()[bucket.name.len()..]].concat());
                }
                let is_named = |actual| {
                    volume.as_ref().map_or(actual == question.caller.volume(), |volume| volume.matches(actual, name))
                };
                let in_volume = question.volume().map_or(Truth::Perhaps, |actual| is_named(actual).into());
                in_volume.min(matches(path, question.path()))
            }
        }
    }

    pub fn has_variable(&self) -> bool {
        matches!(self, Self::S3 { path, .. } if path.has_variable())
    }

    /// The link that it names in full, if it names one.
    fn link<'c>(&self, own_volume: &str, catalog: &'c Catalog) -> Option<&'c Bucket> {
        let Self::S3 { volume, path } = self else { return None };
        let volume = volume.as_ref().map_or(Some(own_volume), |given| given.is_fixed().then(|| given.fixed_start()))?;
        let start = path.fixed_start();
        let name = start.split_once('/').map(|(name, _)| name).or(path.is_fixed().then_some(start))?;
        catalog.bucket(volume, name).ok().filter(|entry| entry.link_target.is_some())
    }

    /// A grant that named a link would do nothing, and a denial would go with the link.
    pub fn refuse_link(&self, own_volume: &str, catalog: &Catalog) -> Parsed<()> {
        let Some(link) = self.link(own_volume, catalog) else { return Ok(()) };
        let target = catalog.follow(link).map_err(|error| error.detail)?;
        let volume = catalog.volume_by_id(target.volume).map_err(|error| error.detail)?;
        Err(format!("{} is a link: name its target, arn:aws:s3::{}:{}", link.name, volume.name, target.name))
    }

    /// Whether it can name objects, or else anything but objects.
    pub fn can_be_of_kind(&self, objects: bool) -> bool {
        let Self::S3 { path, .. } = self else { return matches!(self, Self::Everything) || !objects };
        if path.fixed_start().contains('/') { objects } else { !(objects && path.is_fixed()) }
    }

    /// Whether a bucket's own policy may have it.
    pub fn can_name(&self, bucket: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::S3 { volume: None, path } => {
                let (start, keys) = (path.fixed_start(), format!("{bucket}/"));
                start == bucket || start.starts_with(&keys) || (!path.is_fixed() && bucket.starts_with(start))
            }
            _ => false,
        }
    }
}

/// The user, or the pattern of users, in any spelling of a principal. Each user is its own account.
pub fn user_in(text: &str) -> Option<&str> {
    let is_name = |name: &&str| check_identifier("user name", name).is_ok();
    match fields(text) {
        None => Some(text).filter(is_name),
        Some(["iam", "", account, "root"]) => Some(account).filter(is_name),
        Some(["iam", "", _, path]) => path.strip_prefix("user/"),
        Some(_) => None,
    }
}

/// The service, region, account and path. A colon inside a variable ends no field.
pub fn fields(text: &str) -> Option<[&str; 4]> {
    let mut in_variable = false;
    let mut fields = text.splitn(6, |character| {
        in_variable = (in_variable || character == '{') && character != '}';
        character == ':' && !in_variable
    });
    let is_arn = fields.next()? == "arn" && fields.next().is_some_and(|name| name.starts_with("aws") || name == "*");
    is_arn.then_some([fields.next()?, fields.next()?, fields.next()?, fields.next().filter(|path| !path.is_empty())?])
}
