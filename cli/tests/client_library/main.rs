//! `ofs-client` against a real server. It is here because this package builds the server.

mod rigs;

use std::io::SeekFrom;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use ofs_client::{CHUNK_BYTES, CreateOptions, Delete, ErrorKind, Result, Timeouts};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use self::rigs::{Fault, Proxy, Server, connect, noise, path};

fn kind<T>(outcome: Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind())
}

#[tokio::test]
async fn reads_at_any_offset_and_in_any_order_give_the_files_bytes() {
    let (server, content) = (Server::start(), noise(5 * CHUNK_BYTES + 123));
    let (fs, file) = (server.fs(), path("file"));
    let mut writer = fs.create(&file, &CreateOptions::default()).await.unwrap();
    tokio::io::copy(&mut &content[..], &mut writer).await.unwrap();
    writer.shutdown().await.unwrap();
    assert!(fs.read(&file).await.unwrap() == content);

    let (mut reader, mut rng, mut offset) = (fs.open(&file).await.unwrap(), SmallRng::seed_from_u64(1), 0);
    for step in 0..300 {
        if rng.random_ratio(1, 5) {
            offset = rng.random_range(0..content.len() + 100);
        }
        let length = rng.random_range(0..1 << [4, 12, 18, 21][step % 4]);
        let wanted = &content[offset.min(content.len())..(offset + length).min(content.len())];
        let mut got = Vec::new();
        if rng.random() {
            got = reader.read_at(offset as u64, length).await.unwrap().into();
        } else {
            reader.seek(SeekFrom::End(offset as i64 - content.len() as i64)).await.unwrap();
            (&mut reader).take(length as u64).read_to_end(&mut got).await.unwrap();
        }
        assert!(got == wanted, "step {step}: {length} bytes at {offset}");
        offset += length;
    }
}

#[tokio::test]
async fn a_reader_follows_its_file_and_no_other() {
    let server = Server::start();
    let (fs, log) = (server.fs(), path("log"));
    let mut writer = fs.create(&log, &CreateOptions::default()).await.unwrap();
    let mut reader = fs.open(&log).await.unwrap();
    for line in ["one", "two"] {
        writer.write_bytes(line.into()).await.unwrap();
        writer.flush().await.unwrap();
        assert_eq!(reader.next_chunk().await.unwrap(), None);
        reader.refresh().await.unwrap();
        assert_eq!(reader.read_rest().await.unwrap(), line);
    }
    writer.close().await.unwrap();

    let mut unread = fs.open(&log).await.unwrap();
    fs.write(&log, "another".into(), &CreateOptions::overwriting()).await.unwrap();
    assert_eq!(kind(reader.refresh().await), Some(ErrorKind::Changed));
    assert_eq!(kind(unread.next_chunk().await), Some(ErrorKind::Changed));
}

#[tokio::test]
async fn a_file_has_one_writer() {
    let server = Server::start();
    let (fs, file) = (server.fs(), path("file"));
    let mut first = fs.create(&file, &CreateOptions::default()).await.unwrap();
    assert_eq!(kind(fs.append(&file).await), Some(ErrorKind::Busy));
    fs.recover_lease(&file).await.unwrap();
    first.write_bytes("late".into()).await.unwrap();
    assert_eq!(kind(first.flush().await), Some(ErrorKind::LeaseLost));
    assert_eq!(kind(first.close().await), Some(ErrorKind::LeaseLost));

    let mut dropped = fs.append(&file).await.unwrap();
    dropped.write_bytes("flushed".into()).await.unwrap();
    dropped.flush().await.unwrap();
    drop(dropped);
    fs.settle().await;
    assert_eq!(fs.append(&file).await.unwrap().close().await.unwrap().length, 7);
}

#[tokio::test]
async fn an_upload_shows_only_when_it_is_finished() {
    let server = Server::start();
    let (fs, file) = (server.fs(), path("file"));
    for length in [0, CHUNK_BYTES - 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1] {
        fs.write(&file, "old".into(), &CreateOptions::overwriting()).await.unwrap();
        let mut uploads = [(); 2].map(|()| fs.upload(&file, &CreateOptions::overwriting()));
        for upload in &mut uploads {
            upload.write_bytes(noise(length).slice(..length / 3)).await.unwrap();
            upload.write_bytes(noise(length).slice(length / 3..)).await.unwrap();
        }
        let [finished, dropped] = uploads;
        drop(dropped);
        fs.settle().await;
        assert_eq!(fs.read(&file).await.unwrap(), "old");
        finished.finish().await.unwrap();
        assert!(fs.read(&file).await.unwrap() == noise(length));
    }
}

#[tokio::test]
async fn listings_go_past_a_page() {
    let server = Server::start();
    let (fs, options) = (server.fs(), CreateOptions::default());
    let names: Vec<_> = (0..1005).map(|number| format!("{number:04} &+%")).collect();
    let write = async |name| fs.write(&path(&format!("a/b/{name}")), Bytes::new(), &options).await.map(drop);
    futures::stream::iter(&names).map(Ok).try_for_each_concurrent(64, write).await.unwrap();

    let listed: Vec<_> = fs.list(&path("a/b")).map_ok(|entry| entry.name).try_collect().await.unwrap();
    assert_eq!(listed, names);
    let below: Vec<_> = fs.list_tree(&path("a")).map_ok(|entry| entry.name).try_collect().await.unwrap();
    assert_eq!(below, names.iter().map(|name| format!("b/{name}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_change_whose_reply_is_lost_takes_effect_once() {
    let server = Server::start();
    let proxy = Proxy::before(&server).await;
    let (fs, options) = (connect(&[&proxy.address], Timeouts::default()), CreateOptions::default());
    let (first, second) = (path("first"), path("dir/second"));

    proxy.spoil(Fault::LoseReply, fs.write(&first, "a".into(), &options)).await.unwrap();
    proxy.spoil(Fault::LoseReply, fs.create_directory(&path("dir"), &options)).await.unwrap();
    proxy.spoil(Fault::LoseReply, fs.rename(&first, &second, false)).await.unwrap();
    let mut writer = proxy.spoil(Fault::LoseReply, fs.append(&second)).await.unwrap();
    writer.write_bytes("b".into()).await.unwrap();
    proxy.spoil(Fault::LoseReply, writer.flush()).await.unwrap();
    writer.write_bytes("cd".into()).await.unwrap();
    proxy.spoil(Fault::LoseReply, writer.close()).await.unwrap();
    proxy.spoil(Fault::LoseReply, fs.truncate(&second, 3)).await.unwrap();
    assert_eq!(proxy.spoil(Fault::LoseReply, fs.read(&second)).await.unwrap(), "abc");
    assert!(proxy.spoil(Fault::LoseReply, fs.delete(&second, Delete::File)).await.unwrap());
}

#[tokio::test]
async fn a_node_that_stalls_is_left_for_the_next() {
    let server = Server::start();
    let proxy = Proxy::before(&server).await;
    let timeouts = Timeouts { stall: Duration::from_secs(1), ..Timeouts::default() };
    let (fs, file, options) = (connect(&[&proxy.address, &server.address], timeouts), path("file"), Default::default());
    proxy.spoil(Fault::StallReply, fs.write(&file, "once".into(), &options)).await.unwrap();
    assert_eq!(fs.read(&file).await.unwrap(), "once");
}

#[tokio::test]
async fn a_download_that_breaks_off_goes_on_from_there() {
    let server = Server::start();
    let (proxy, file, bytes) = (Proxy::before(&server).await, path("file"), noise(3 << 20));
    server.fs().write(&file, bytes.clone(), &CreateOptions::default()).await.unwrap();
    let reader = connect(&[&proxy.address], Timeouts::default()).open(&file).await.unwrap();
    assert!(proxy.spoil(Fault::CutReply, reader.read_at(1000, 2 << 20)).await.unwrap() == bytes[1000..][..2 << 20]);
}

#[tokio::test]
async fn a_flipped_bit_is_noticed_in_either_direction() {
    let server = Server::start();
    let proxy = Proxy::before(&server).await;
    let (fs, file) = (connect(&[&proxy.address], Timeouts::default()), path("file"));
    let options = CreateOptions::default();
    for length in [100_000, CHUNK_BYTES + 1] {
        assert!(proxy.spoil(Fault::FlipRequestBit, fs.write(&file, noise(length), &options)).await.is_err());
        assert_eq!(kind(fs.status(&file).await), Some(ErrorKind::NotFound));
    }
    fs.write(&file, noise(100_000), &options).await.unwrap();
    assert_eq!(kind(proxy.spoil(Fault::FlipReplyBit, fs.read(&file)).await), Some(ErrorKind::Corrupt));
}

#[tokio::test]
async fn an_idle_writer_renews_its_lease() {
    let server = Server::start();
    let proxy = Proxy::before(&server).await;
    let fs = connect(&[&proxy.address], Timeouts::default());
    let writer = fs.create(&path("file"), &CreateOptions::default()).await.unwrap();
    tokio::time::timeout(Duration::from_secs(60), proxy.wait_for_request()).await.expect("a lease lasts 60 s");
    assert_eq!(writer.close().await.unwrap().length, 0);
}

#[tokio::test]
async fn a_restore_keeps_what_it_removes_and_reports_an_open_file() {
    let server = Server::start();
    let (fs, bucket, options) = (server.fs(), path("closed").bucket().unwrap(), CreateOptions::default());
    fs.create_snapshot(&bucket, Some("empty")).await.unwrap();
    fs.write(&path("closed"), "text".into(), &options).await.unwrap();
    let writer = fs.create(&path("open"), &options).await.unwrap();
    assert_eq!(kind(fs.restore_snapshot(&bucket, "empty").await), Some(ErrorKind::Busy));
    writer.close().await.unwrap();

    let undo = fs.snapshots(&bucket, false).await.unwrap().snapshots.pop().unwrap().name;
    assert_eq!(kind(fs.status(&path("closed")).await), Some(ErrorKind::NotFound));
    assert_eq!(fs.read(&path("closed").in_snapshot(&undo).unwrap()).await.unwrap(), "text");
    assert_eq!(fs.restore_snapshot(&bucket, "empty").await.unwrap(), 1);
}
