//! The web console's pages: the files of `web/`, compiled in as they are.

/// The name, content type and bytes of each, as `build.rs` found them.
const FILES: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The content type and the bytes of the file at a URL's path.
pub fn file(path: &str) -> Option<(&'static str, &'static [u8])> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    FILES.iter().find_map(|&(name, content_type, bytes)| (name == wanted).then_some((content_type, bytes)))
}
