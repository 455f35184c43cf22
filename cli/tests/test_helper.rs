//! The crate `o3-test`, against the binary that this package builds.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::time::{Duration, Instant};

use o3_test::{Builder, Fault, Server};
use ofs_client::{Client, Config, Credentials, Endpoint, Error};

const O3: &str = env!("CARGO_BIN_EXE_o3");

fn builder() -> Builder {
    Server::builder().program(O3)
}

/// Runs an `o3` command, and returns what it printed.
fn o3(server: &Server, words: &[&str]) -> String {
    let output = server.command(O3).args(words).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// One S3 request, never repeated, for an object that holds a JSON string.
async fn request(server: &Server, method: http::Method, path: &str) -> Result<String, Error> {
    let credentials = Credentials::new(&server.access_key, &server.secret_key, None, None, "test");
    let config = Config { credentials, region: server.region.clone(), ca_bundle: server.ca_bundle.clone() };
    let client = Client::new(server.endpoint.parse::<Endpoint>()?, config)?;
    client.request_json(method, path, Duration::from_secs(60)).await
}

fn seed_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("word"), "\"hello\"").unwrap();
    folder
}

#[test]
fn a_dropped_server_is_gone_with_its_files() {
    let server = builder().tls().bucket("one").public_bucket("two").flag("--region", "eu-west-1").start().unwrap();
    assert_eq!((&server.buckets[..], &*server.region), (&["one", "two"].map(String::from)[..], "eu-west-1"));
    assert!(!format!("{server:?}").contains(&server.secret_key));
    let (file, pid) = (server.ca_bundle.clone().unwrap(), server.pid);
    assert!(file.exists() && TcpStream::connect(("127.0.0.1", server.port)).is_ok());
    drop(server);
    assert!(!file.exists() && !Path::new(&format!("/proc/{pid}")).exists());
}

#[test]
fn a_reset_leaves_what_the_start_did() {
    let folder = seed_folder();
    let server = builder().tls().seed("data", folder.path()).start().unwrap();
    o3(&server, &["fs", "mv", "/s3v/data/word", "/s3v/data/moved"]);
    let rule = server.inject(Fault::slow_down()).unwrap();
    server.reset().unwrap();
    assert_eq!(o3(&server, &["fs", "cat", "/s3v/data/word"]), "\"hello\"");
    assert!(!o3(&server, &["fs", "ls", "/s3v/data"]).contains("moved"));
    assert_eq!(server.hits(rule).unwrap_err().kind(), std::io::ErrorKind::NotFound);
    server.stop().unwrap();
}

#[tokio::test]
async fn each_fault_strikes_the_requests_that_it_names() {
    let folder = seed_folder();
    let server = builder().seed("data", folder.path()).start().unwrap();
    let get = || request(&server, http::Method::GET, "/data/word");

    let elsewhere = [Fault::slow_down().key("other*"), Fault::slow_down().bucket("other")];
    let elsewhere = elsewhere.map(|fault| server.inject(fault).unwrap());
    let slow = server.inject(Fault::slow_down().operation("GetObject").key("w*").times(1)).unwrap();
    assert!(matches!(get().await, Err(Error::Refused { code, .. }) if code == "SlowDown"));
    assert_eq!(get().await.unwrap(), "hello");
    assert_eq!([slow, elsewhere[0], elsewhere[1]].map(|rule| server.hits(rule).unwrap()), [1, 0, 0]);

    for cut in [Fault::cut_body(), Fault::cut_body_after(1)] {
        server.inject(cut).unwrap();
        assert!(matches!(get().await, Err(Error::NoReply { .. })));
        server.clear_faults().unwrap();
    }

    let (delay, begun) = (Duration::from_millis(200), Instant::now());
    server.inject(Fault::delay(delay).times(1)).unwrap();
    assert!(get().await.is_ok() && begun.elapsed() >= delay);

    server.inject(Fault::lost_reply().operation("DeleteObject")).unwrap();
    assert!(matches!(request(&server, http::Method::DELETE, "/data/word").await, Err(Error::NoReply { .. })));
    assert!(matches!(get().await, Err(Error::Refused { code, .. }) if code == "NoSuchKey"));

    let misspelt = server.inject(Fault::slow_down().operation("GetObjekt")).unwrap_err();
    assert!(misspelt.to_string().contains("GetObjekt"), "{misspelt}");
}

#[test]
fn a_start_that_fails_names_its_cause() {
    for (builder, cause) in [
        (builder().bucket("No_Good"), "No_Good"),
        (builder().seed("data", "absent"), "absent"),
        (builder().flag("--colour", "red"), "--colour"),
        (builder().program("no-such-o3"), "O3_BIN"),
    ] {
        let complaint = builder.start().unwrap_err().to_string();
        assert!(complaint.contains(cause), "{complaint}");
    }
}
