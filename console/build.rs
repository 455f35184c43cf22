//! Lists the files of `web/` for `src/lib.rs`, each with its name and its content type.

use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=web");
    let mut files = String::new();
    for entry in WalkDir::new("web").sort_by_file_name() {
        let path = entry?.into_path();
        let content_type = match path.extension().and_then(|extension| extension.to_str()) {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        let name = path.strip_prefix("web")?;
        let bytes = format!(r#"include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", {name:?}))"#);
        files += &format!("({name:?}, {content_type:?}, {bytes}),\n");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), format!("&[\n{files}]"))?)
}
