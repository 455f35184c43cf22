//! What follows from an object's row alone.

mod digests;

use std::sync::LazyLock;

use bytes::Bytes;

use crate::*;

const EMPTY_MD5: [u8; 16] = 0xd41d8cd98f00b204e9800998ecf8427e_u128.to_be_bytes();

static NO_SUMMARY: Summary =
    Summary { size: 0, md5: Bytes::new(), part_count: 0, crc32c: 0, checksum: None, encrypted: None };
static NO_PROPERTIES: LazyLock<Properties> = LazyLock::new(Properties::default);

/// A version id as S3 spells it.
pub fn version_text(version: u64) -> String {
    if version == 0 { "null".into() } else { format!("{version:016x}") }
}

impl Summary {
    pub fn of_no_bytes() -> Self {
        Self { md5: Bytes::from_static(&EMPTY_MD5), ..Self::default() }
    }

    /// The ETag, without quotes.
    pub fn etag(&self) -> String {
        match self.part_count {
            0 => hex::encode(&self.md5),
            parts => format!("{}-{parts}", hex::encode(&self.md5)),
        }
    }
}

macro_rules! or_default {
    ($field:ident: $type:ty = $default:ident in $($record:ty),*) => {$(
        impl $record {
            pub fn $field(&self) -> &$type {
                self.$field.as_ref().map_or(&$default, |found| found)
            }
        }
    )*};
}

or_default!(summary: Summary = NO_SUMMARY in Object, ListedObject, Part, Chunk, FileWriter);
or_default!(properties: Properties = NO_PROPERTIES in Object, Upload, Target);

impl Object {
    /// Zero for the null version.
    pub fn version(&self) -> u64 {
        if self.versioned { self.id } else { 0 }
    }

    pub fn encryption(&self) -> Option<&Encryption> {
        self.properties.as_ref()?.encryption.as_ref()
    }

    /// The row of a new object that shows all that this one does. A lock stays with the version that it protects.
    pub fn as_copied(&self) -> Self {
        let mut attributes = self.attributes.clone().unwrap_or_default();
        attributes.modified_ms.get_or_insert(self.modified_ms);
        Self {
            summary: self.summary.clone(),
            content: self.content,
            appends: self.appends,
            owner: self.owner.clone(),
            headers: self.headers.clone(),
            attributes: Some(attributes),
            xattrs: self.xattrs.clone(),
            properties: Properties { retention: None, legal_hold: None, ..self.properties().clone() }.stored(),
            ..Self::default()
        }
    }

    /// A grant that has been withdrawn must not come back, so it is private.
    pub fn as_restored(&self) -> Self {
        let copy = self.as_copied();
        Self { properties: Properties { acl: None, ..copy.properties().clone() }.stored(), ..copy }
    }

    pub fn seen(&self) -> VersionSeen {
        VersionSeen { id: self.id, revision: self.revision }
    }
}

impl Properties {
    /// As rows and commands have them: absent if none is set.
    pub fn stored(self) -> Option<Box<Self>> {
        (self != *NO_PROPERTIES).then(|| Box::new(self))
    }
}

impl From<Object> for ListedObject {
    fn from(object: Object) -> Self {
        let Object { summary, modified_ms, owner, id, attributes, writer, truncations, .. } = object;
        Self { summary, modified_ms, owner, id, attributes, writer, truncations }
    }
}

impl From<Object> for Entry {
    fn from(object: Object) -> Self {
        Self { file: Some(object.into()), ..Self::default() }
    }
}

impl From<Directory> for Entry {
    fn from(directory: Directory) -> Self {
        Self { directory: Some(Directory { xattrs: Vec::new(), ..directory }), ..Self::default() }
    }
}
