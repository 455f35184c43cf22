//! Generates the Rust types from `schema/`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schema");
    let schema = protox::compile(["queries.proto"], ["schema"])?;
    tonic_prost_build::configure().bytes(".").skip_debug([".ozonide.AccessKey"]).compile_fds(schema)?;
    Ok(())
}
