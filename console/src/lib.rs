//! The web console's pages: the files of `web/`, compiled in as they are.

macro_rules! embed {
    ($($name:literal,)*) => { &[$(($name, include_bytes!(concat!("../web/", $name))),)*] };
}

const FILES: &[(&str, &[u8])] = embed![
    "api/admin.js",
    "api/crc32.js",
    "api/deleting.js",
    "api/filesystem.js",
    "api/http.js",
    "api/listing.js",
    "api/paths.js",
    "api/s3.js",
    "api/server.js",
    "api/session.js",
    "api/sha256.js",
    "api/signing.js",
    "api/upload.js",
    "api/xml.js",
    "index.html",
    "limiter.js",
    "logo.svg",
    "main.js",
    "pages/buckets/dialogs.js",
    "pages/buckets/frame.js",
    "pages/buckets/list.js",
    "pages/buckets/protection.js",
    "pages/buckets/quotas.js",
    "pages/buckets/settings.js",
    "pages/buckets/snapshots.js",
    "pages/buckets/space.js",
    "pages/cluster/health.js",
    "pages/cluster/nodes.js",
    "pages/cluster/overview.js",
    "pages/cluster/plots.js",
    "pages/objects/browser.js",
    "pages/objects/changes.js",
    "pages/objects/counting.js",
    "pages/objects/details.js",
    "pages/objects/picking.js",
    "pages/objects/share.js",
    "pages/objects/suspension.js",
    "pages/objects/upload-panel.js",
    "pages/objects/uploads.js",
    "pages/sign-in.js",
    "pages/users/keys.js",
    "pages/users/list.js",
    "pages/users/policy-editor.js",
    "pages/users/user.js",
    "rights.js",
    "routes.js",
    "shell.js",
    "stopping.js",
    "style/controls.css",
    "style/data.css",
    "style/layout.css",
    "style/theme.css",
    "ui/controls.js",
    "ui/dialog.js",
    "ui/dom.js",
    "ui/format.js",
    "ui/icons.js",
    "ui/layout.js",
    "ui/notices.js",
    "ui/plot.js",
    "ui/region.js",
    "ui/theme.js",
];

/// The content type and the bytes of the file at a URL's path.
pub fn file(path: &str) -> Option<(&'static str, &'static [u8])> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, bytes) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some((content_type, bytes))
}
