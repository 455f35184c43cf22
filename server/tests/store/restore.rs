//! A namespace that goes back in time, by mistake or on purpose, never costs or confuses data.

use std::path::Path;
use std::process::Command;

use futures::TryStreamExt;
use o3_proto::*;
use o3_server::{Config, Server};

/// Each start is a process of its own in real use. Here it has a runtime of its own, so that all of it ends.
fn with_store<T>(data: &Path, work: impl AsyncFnOnce(&Server) -> T) -> Result<T> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let server = Server::open(Config::new(data.into())).await?;
        let result = work(&server).await;
        server.close().await.map(|()| result)
    })
}

/// Returns the container that the object went to.
async fn put(server: &Server, key: &str) -> u64 {
    let (volume, owner) = (DEFAULT_VOLUME.into(), ROOT_USER.into());
    let _ = server.store().change(CreateBucket { volume, name: "data".into(), owner, ..CreateBucket::default() }).await;
    let bucket = server.store().view().await.unwrap().catalog().bucket(DEFAULT_VOLUME, "data").unwrap().clone();
    let mut writer = server.store().writer(&bucket, None, Default::default());
    writer.write(vec![7; 10_000].into()).await.unwrap();
    let target = Target { bucket: bucket.id, key: key.into(), ..Target::default() };
    writer.finish().await.unwrap().put_object(target).await.unwrap();
    let query = GetObject { bucket: bucket.id, key: key.into(), with_content: true, ..Default::default() };
    match server.store().view().await.unwrap().ask(query).await.unwrap().content.unwrap().pieces[0].source {
        Some(piece::Source::Block(block)) => block.container,
        _ => panic!("the object is not in a block"),
    }
}

fn copy_namespace(from: &Path, to: &Path) {
    for name in ["log", "state"] {
        let _ = std::fs::remove_dir_all(to.join(name));
        assert!(Command::new("cp").arg("-a").arg(from.join(name)).arg(to).status().unwrap().success());
    }
}

#[test]
fn an_old_copy_of_the_namespace_is_refused_though_it_knows_every_container() {
    let (data, old) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let write_twice = async |server: &Server| {
        let first = put(server, "a").await;
        copy_namespace(data.path(), old.path());
        assert_eq!(put(server, "b").await, first);
    };
    with_store(data.path(), write_twice).unwrap();
    copy_namespace(old.path(), data.path());
    let refusal = with_store(data.path(), async |_| ()).unwrap_err();
    assert!(refusal.detail.contains("older than the data"), "{refusal}");
}

#[test]
fn each_restore_of_one_backup_issues_new_containers_and_keeps_the_ones_it_forgets() {
    let (data, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let backup = elsewhere.path().join("backup");
    let back_up =
        async |server: &Server| server.backup().await.unwrap().try_collect::<Vec<_>>().await.unwrap().concat();
    std::fs::write(&backup, with_store(data.path(), back_up).unwrap()).unwrap();

    let mut last = with_store(data.path(), async |server| put(server, "a").await).unwrap();
    for _ in 0..2 {
        let config = Config::new(data.path().into());
        let (_, former) =
            tokio::runtime::Runtime::new().unwrap().block_on(o3_server::restore(&config, Some(&backup))).unwrap();
        let next = with_store(data.path(), async |server| put(server, "a").await).unwrap();
        assert!(next > last);
        assert!(former[0].join(format!("containers/{last:016x}.blocks")).exists());
        last = next;
    }
}
