//! Accepts connections, speaks HTTP/1.1 on them, and ends them.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{AbortHandle, Abortable, OptionFuture};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use o3_access::Origin;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::http::{Admission, Handle, Watchdog};
use crate::router::{Gateway, Port, Session};

/// For the request line and the headers together.
const MAX_HEAD_BYTES: usize = 32 << 10;
/// Each way. With more, a slow client holds more memory, and a download falls out of the processor's cache.
const MAX_BUFFER_BYTES: usize = 128 << 10;
const LINGER: Duration = Duration::from_secs(10);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// The connections that may be open beyond the limit. Further ones stay in the listen queue.
const MAX_WAITING: usize = 1024;
/// For a client beyond the limit to send its request, and read that it should slow down.
const TIME_TO_REFUSE: Duration = Duration::from_secs(2);

pub async fn accept_until_stopped(
    gateway: &Arc<Gateway>,
    s3: TcpListener,
    console: Option<TcpListener>,
    stop: CancellationToken,
) {
    let sockets = Arc::new(Semaphore::new(gateway.state.connection_limit.max + MAX_WAITING));
    let connections = TaskTracker::new();
    let accepting = async {
        while let Ok(permit) = sockets.clone().acquire_owned().await {
            let on_console = OptionFuture::from(console.as_ref().map(TcpListener::accept));
            let (port, accepted) = tokio::select! {
                accepted = s3.accept() => (Port::S3, accepted),
                Some(accepted) = on_console => (Port::Console, accepted),
            };
            match accepted {
                Ok((socket, peer)) => {
                    // A token of its own, because polling a token takes its lock.
                    let (gateway, stop) = (gateway.clone(), stop.child_token());
                    connections.spawn(async move {
                        admit(gateway, socket, peer.ip(), port, stop).await;
                        drop(permit);
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    };
    stop.run_until_cancelled(accepting).await;
    drop((s3, console));
    connections.close();
    connections.wait().await;
}

async fn admit(gateway: Arc<Gateway>, socket: TcpStream, peer: IpAddr, port: Port, stop: CancellationToken) {
    let (watchdog, (abort, aborted)) = (Arc::<Watchdog>::default(), AbortHandle::new_pair());
    let handle = Handle { watchdog: watchdog.clone(), close: stop.clone(), abort };
    let permit = match stop.run_until_cancelled(gateway.state.connection_limit.take(&socket, handle)).await {
        Some(Admission::Granted(permit)) => Some(permit),
        Some(Admission::Full) => None,
        Some(Admission::Silent) | None => return,
    };
    let peer = Origin { address: Some(peer.to_canonical()), ..Origin::default() };
    let session = Session::new(gateway.clone(), watchdog.clone(), port, peer, permit.is_some());
    let out_of_patience = async {
        match permit {
            Some(_) => watchdog.client_stalled().await,
            None => tokio::time::sleep(TIME_TO_REFUSE).await,
        }
    };
    tokio::select! {
        biased;
        _ = Abortable::new(serve(session, socket, &stop), aborted) => {}
        () = out_of_patience => {}
    }
}

async fn serve(mut session: Session, mut socket: TcpStream, stop: &CancellationToken) {
    if socket.set_nodelay(true).is_err() {
        return;
    }
    let stream = session.recorder.watchdog.watch(&mut socket);
    match &session.gateway.state.tls {
        None => speak_http(&session, stream, stop).await,
        Some(tls) => match stop.run_until_cancelled(Box::pin(tls.acceptor().accept(stream))).await {
            Some(Ok(stream)) => {
                let is_newest = stream.get_ref().1.protocol_version() == Some(rustls::ProtocolVersion::TLSv1_3);
                session.peer.is_tls = true;
                session.peer.tls_version = Some(if is_newest { "1.3" } else { "1.2" });
                Box::pin(speak_http(&session, stream, stop)).await
            }
            Some(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
            None => {}
        },
    }
    stop.run_until_cancelled(timeout(LINGER, discard_input(&mut socket))).await;
}

async fn speak_http(session: &Session, stream: impl AsyncRead + AsyncWrite + Unpin, stop: &CancellationToken) {
    let service = service_fn(|request| session.respond(request));
    let mut connection = pin!(
        http1::Builder::new()
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_BUFFER_BYTES)
            .header_read_timeout(None)
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service)
    );
    let outcome = tokio::select! {
        biased;
        outcome = connection.as_mut() => outcome,
        () = stop.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!("a connection failed: {error}");
    }
}

/// Closing a socket with unread input resets it, and a client that is still sending would lose the reply that says why.
async fn discard_input(socket: &mut TcpStream) -> io::Result<u64> {
    socket.shutdown().await?;
    tokio::io::copy(socket, &mut tokio::io::sink()).await
}
