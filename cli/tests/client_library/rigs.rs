//! A real server, and a proxy in front of it that can spoil one exchange.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ofs_client::{Client, Config, Credentials, Endpoints, FileSystem, FsPath, Timeouts};
use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const KEY: &str = "the-key-and-its-secret";
/// Only the body of a file is in a read this long.
const LONG_READ_BYTES: usize = 4096;

pub struct Server {
    process: Child,
    pub address: String,
    _data: TempDir,
}

impl Server {
    pub fn start() -> Self {
        let data = tempfile::tempdir().unwrap();
        let mut process = Command::new(env!("CARGO_BIN_EXE_o3"))
            .args(["server", "--listen=127.0.0.1:0", "--bucket=data", "--data"])
            .arg(data.path())
            .env_clear()
            .envs([("O3_ACCESS_KEY", KEY), ("O3_SECRET_KEY", KEY), ("O3_LOG", "error")])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let address = lines.find_map(|line| Some(line.ok()?.split_once("serving S3 at http://")?.1.into())).unwrap();
        Self { process, address, _data: data }
    }

    pub fn fs(&self) -> FileSystem {
        connect(&[&self.address], Timeouts::default())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub fn connect(addresses: &[&str], timeouts: Timeouts) -> FileSystem {
    let urls: Vec<_> = addresses.iter().map(|address| format!("http://{address}")).collect();
    let credentials = Credentials::new(KEY, KEY, None, None, "test");
    let config = Config { credentials, region: "anywhere".into(), ca_bundle: None };
    FileSystem::new(Client::new(urls.join(",").parse::<Endpoints>().unwrap(), config).unwrap(), timeouts)
}

pub fn path(key: &str) -> FsPath {
    format!("/s3v/data/{key}").parse().unwrap()
}

pub fn noise(length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    SmallRng::seed_from_u64(length as u64).fill_bytes(&mut bytes);
    bytes.into()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    LoseReply,
    StallReply,
    CutReply,
    FlipReplyBit,
    FlipRequestBit,
}

type Armed = Arc<Mutex<Option<Fault>>>;

pub struct Proxy {
    pub address: String,
    armed: Armed,
}

impl Proxy {
    pub async fn before(server: &Server) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.address.clone());
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), armed: Armed::default() };
        let armed = proxy.armed.clone();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let (mut server, armed) = (TcpStream::connect(&target).await.unwrap(), armed.clone());
                tokio::spawn(async move {
                    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
                    tokio::select! {
                        () = pump(from_client, to_server, false, &armed) => {}
                        () = pump(from_server, to_client, true, &armed) => {}
                    }
                });
            }
        });
        proxy
    }

    /// Returns when the server has answered another request. That reply is lost.
    pub async fn wait_for_request(&self) {
        *self.armed.lock() = Some(Fault::LoseReply);
        while self.armed.lock().is_some() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Makes the fault happen once during the work.
    pub async fn spoil<T>(&self, fault: Fault, work: impl Future<Output = T>) -> T {
        *self.armed.lock() = Some(fault);
        let outcome = work.await;
        assert!(self.armed.lock().is_none(), "the fault never happened");
        outcome
    }
}

async fn pump(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, is_reply: bool, armed: &Armed) {
    let mut buffer = vec![0; 1 << 18];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        let fault = armed.lock().take_if(|fault| match fault {
            Fault::LoseReply | Fault::StallReply => is_reply,
            in_body => is_reply != (*in_body == Fault::FlipRequestBit) && length >= LONG_READ_BYTES,
        });
        match fault {
            Some(Fault::LoseReply) => return,
            Some(Fault::StallReply) => std::future::pending().await,
            Some(Fault::CutReply) => return to.write_all(&buffer[..length / 2]).await.unwrap(),
            Some(_) => buffer[length - 1] ^= 1,
            None => {}
        }
        if to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
