//! Generates the Rust types from `schema/`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schema");
    let schema = protox::compile(["peer.proto"], ["schema"])?;
    prost_build::Config::new()
        .bytes(["."])
        .skip_debug([".ozonide.AccessKey", ".ozonide.MasterKey", ".ozonide.Stamped", ".ozonide.Webhook"])
        // Most objects have none of these, and rows are moved about a great deal.
        .boxed("attributes")
        .boxed("properties")
        .boxed("encrypted")
        .boxed("disk_health")
        .compile_fds(schema)?;
    Ok(())
}
