//! `o3 bench` against a small S3 server in memory, which can be made to lie in one way at a time.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use md5::{Digest, Md5};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lie {
    FlippedByte,
    ShortObject,
    WrongPutEtag,
    WrongReadEtag,
    MissingKey,
    FailedCopy,
    RefusedDelete,
}

#[derive(Default)]
struct Bucket {
    lie: Option<Lie>,
    objects: BTreeMap<String, Vec<u8>>,
}

impl Bucket {
    /// The status, the ETag and the body of the reply.
    fn answer(&mut self, method: &str, target: &str, source: Option<&String>, body: Vec<u8>) -> (u16, String, Vec<u8>) {
        let lies = |lie| self.lie == Some(lie);
        let etag = |bytes: &[u8], wrong: bool| hex::encode(Md5::digest(if wrong { b"other" } else { bytes }));
        let text = |status, text: String| (status, String::new(), text.into_bytes());
        let error = "<Error><Code>SlowDown</Code></Error>".to_owned();
        match (method, source) {
            ("GET", _) if target.contains('?') => {
                text(200, "<Key>k</Key>".repeat(self.objects.len().saturating_sub(lies(Lie::MissingKey).into())))
            }
            ("GET" | "HEAD", _) => {
                let mut bytes = self.objects[target].clone();
                let etag = etag(&bytes, lies(Lie::WrongReadEtag));
                *bytes.last_mut().unwrap() ^= u8::from(lies(Lie::FlippedByte));
                bytes.truncate(bytes.len() - usize::from(lies(Lie::ShortObject)));
                (200, etag, bytes)
            }
            ("PUT", Some(_)) if lies(Lie::FailedCopy) => text(200, error),
            ("PUT", Some(source)) => {
                let bytes = self.objects[source].clone();
                let reply = text(200, format!("<ETag>{}</ETag>", etag(&bytes, lies(Lie::WrongReadEtag))));
                self.objects.insert(target.into(), bytes);
                reply
            }
            ("PUT", None) => {
                let etag = etag(&body, lies(Lie::WrongPutEtag));
                self.objects.insert(target.into(), body);
                (200, etag, Vec::new())
            }
            ("DELETE", _) if lies(Lie::RefusedDelete) => text(503, error),
            ("DELETE", _) => text(self.objects.remove(target).map_or(404, |_| 204), String::new()),
            _ => {
                for rest in String::from_utf8(body).unwrap().split("<Key>").skip(1) {
                    self.objects.remove(&format!("/bucket/{}", rest.split_once('<').unwrap().0));
                }
                text(200, "<DeleteResult/>".into())
            }
        }
    }
}

fn converse(stream: &TcpStream, bucket: &Mutex<Bucket>) -> io::Result<()> {
    let (mut reader, mut writer) = (BufReader::new(stream), stream);
    loop {
        let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(first) = head.first() else { return Ok(()) };
        let words: Vec<_> = first.split(' ').collect();
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name).map(str::to_owned));
        let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;

        let source = header("x-amz-copy-source: ");
        let (status, etag, body) = bucket.lock().unwrap().answer(words[0], words[1], source.as_ref(), body);
        let head = format!("HTTP/1.1 {status} X\r\nETag: \"{etag}\"\r\nContent-Length: {}\r\n\r\n", body.len());
        writer.write_all(&[head.as_bytes(), if words[0] == "HEAD" { &[] } else { &body }].concat())?;
    }
}

fn serve(bucket: Arc<Mutex<Bucket>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming() {
            let bucket = bucket.clone();
            thread::spawn(move || converse(&stream?, &bucket));
        }
    });
    url
}

/// Runs a load through two endpoints, and checks that it leaves nothing behind. The error is its complaint.
fn bench(load: &str, lie: Option<Lie>) -> Result<(), String> {
    let bucket = Arc::new(Mutex::new(Bucket { lie, ..Bucket::default() }));
    let output = Command::new(env!("CARGO_BIN_EXE_o3"))
        .args(["bench", load, "--bucket=bucket", "--size=5001", "--connections=3", "--objects=7", "--duration=50ms"])
        .args([(); 2].map(|()| format!("--endpoint={}", serve(bucket.clone()))))
        .envs([("O3_ACCESS_KEY", "id"), ("O3_SECRET_KEY", "secret")])
        .output()
        .unwrap();
    assert_eq!(bucket.lock().unwrap().objects.len(), 0, "{load} with {lie:?} left objects");
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

#[test]
fn an_honest_server_passes_every_load() {
    for load in ["put", "get", "head", "list", "delete", "copy", "mix"] {
        assert_eq!(bench(load, None), Ok(()), "{load}");
    }
}

#[test]
fn each_lie_fails_the_run() {
    for (load, lie, complaint) in [
        ("get", Lie::FlippedByte, "wrong bytes"),
        ("get", Lie::ShortObject, "the length is 5000, not 5001"),
        ("head", Lie::ShortObject, "the length is 5000, not 5001"),
        ("head", Lie::WrongReadEtag, "the ETag is not the one"),
        ("put", Lie::WrongPutEtag, "not the MD5 of its bytes"),
        ("list", Lie::MissingKey, "6 keys, not 7"),
        ("copy", Lie::FailedCopy, "SlowDown"),
        ("copy", Lie::WrongReadEtag, "does not have its ETag"),
        ("delete", Lie::RefusedDelete, "SlowDown"),
    ] {
        let outcome = bench(load, Some(lie));
        assert!(outcome.as_ref().is_err_and(|text| text.contains(complaint)), "{load} with {lie:?}: {outcome:?}");
    }
}
