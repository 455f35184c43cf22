//! Generates the gRPC service. Its messages are `o3_proto`'s.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=../proto/schema/peer.proto");
    let schema = protox::compile(["peer.proto"], ["../proto/schema"])?;
    Ok(tonic_prost_build::configure()
        .build_transport(false)
        .extern_path(".ozonide", "::o3_proto")
        .compile_fds(schema)?)
}
