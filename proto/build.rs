//! Generates the Rust types from `schema/`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schema");
    let schema = protox::compile(["peer.proto"], ["schema"])?;
    tonic_prost_build::configure()
        .bytes(".")
        .build_transport(false)
        .skip_debug([".ozonide.AccessKey", ".ozonide.Stamped"])
        .compile_fds(schema)?;
    Ok(())
}
