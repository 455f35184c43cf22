//! The fixed set of APIs and operations by which requests are told apart.

/// Each API has this many labels. The last is for requests that name none of its operations.
pub const LABELS_PER_API: usize = 128;

/// The names of an API's operations, in the order of their labels. The router knows them.
pub type OperationNames = fn(Api) -> &'static [&'static str];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    S3,
    WebHdfs,
    Sts,
    Admin,
    /// The rest of `/_o3/`.
    System,
    Console,
}

impl Api {
    pub(super) const ALL: [Self; 6] = [Self::S3, Self::WebHdfs, Self::Sts, Self::Admin, Self::System, Self::Console];

    pub fn name(self) -> &'static str {
        ["s3", "webhdfs", "sts", "admin", "system", "console"][self as usize]
    }

    /// Of the operation at this position among the API's names.
    pub fn label(self, position: usize) -> Label {
        Label(self as usize * LABELS_PER_API + position)
    }

    pub fn other(self) -> Label {
        self.label(LABELS_PER_API - 1)
    }
}

/// An API and one of its operations, as an index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label(pub(super) usize);

impl Label {
    pub(super) const COUNT: usize = Api::ALL.len() * LABELS_PER_API;

    pub fn api(self) -> Api {
        Api::ALL[self.0 / LABELS_PER_API]
    }
}
