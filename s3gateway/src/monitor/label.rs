//! The fixed set of faces and operations by which requests are told apart.

use o3_admin_api::for_each_call;

use crate::{s3, webhdfs};

macro_rules! admin_names {
    ($($name:literal: $call:ident -> $reply:ty,)*) => {
        const ADMIN_NAMES: &[&str] = &["cluster/backup", $($name,)*];
    };
}
for_each_call!(admin_names);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Face {
    S3,
    Filesystem,
    Sts,
    Admin,
    /// The rest of `/_o3/`.
    System,
    Console,
}

impl Face {
    const ALL: [Self; 6] = [Self::S3, Self::Filesystem, Self::Sts, Self::Admin, Self::System, Self::Console];

    pub fn name(self) -> &'static str {
        ["s3", "webhdfs", "sts", "admin", "system", "console"][self as usize]
    }

    const fn operations(self) -> &'static [&'static str] {
        match self {
            Self::S3 => s3::NAMES,
            Self::Filesystem => webhdfs::NAMES,
            Self::Sts => &["AssumeRole", "GetCallerIdentity"],
            Self::Admin => ADMIN_NAMES,
            Self::System => &["health/ready", "metrics", "metrics/history", "test/reset", "test/faults"],
            Self::Console => &[],
        }
    }

    /// Where each face's labels start, and lastly how many there are.
    const STARTS: [usize; Self::ALL.len() + 1] = {
        let (mut starts, mut face) = ([0; Self::ALL.len() + 1], 0);
        while face < Self::ALL.len() {
            starts[face + 1] = starts[face] + Self::ALL[face].operations().len() + 1;
            face += 1;
        }
        starts
    };

    /// Of the operation at this position among the face's names.
    pub fn label(self, position: usize) -> Label {
        Label(Self::STARTS[self as usize] + position)
    }

    /// For a request that names no operation of this face.
    pub fn other(self) -> Label {
        self.label(self.operations().len())
    }

    pub fn find(self, name: &str) -> Option<Label> {
        self.operations().iter().position(|known| *known == name).map(|position| self.label(position))
    }
}

/// A face and one of its operations, as an index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label(pub(super) usize);

impl Label {
    pub(super) const COUNT: usize = Face::STARTS[Face::ALL.len()];

    pub fn face(self) -> Face {
        Face::ALL[Face::STARTS.partition_point(|&start| start <= self.0) - 1]
    }

    pub fn operation(self) -> &'static str {
        let face = self.face();
        face.operations().get(self.0 - Face::STARTS[face as usize]).unwrap_or(&"other")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_label_is_found_by_its_own_names() {
        for label in (0..Label::COUNT).map(Label) {
            assert_eq!(label.face().find(label.operation()).unwrap_or(label.face().other()), label);
        }
    }
}
