//! Where a request comes from. What its headers say of that is believed only from a configured proxy.

use std::net::{IpAddr, SocketAddr};

use http::HeaderMap;

use crate::access::{Network, Origin};
use crate::headers::Headers;

/// `peer` is the other end of the connection.
pub fn origin(peer: Origin, headers: &HeaderMap, proxies: &[Network]) -> Origin {
    let is_proxy = |address: Option<IpAddr>| address.is_some_and(|ip| proxies.iter().any(|proxy| proxy.contains(ip)));
    if !is_proxy(peer.address) {
        return peer;
    }
    // Each proxy appends the address that it heard from. Left of the first that is no proxy's, the client wrote them.
    let mut hops: Vec<_> = headers.list("x-forwarded-for").collect();
    let mut address = peer.address;
    while let Some(hop) = hops.pop().filter(|_| is_proxy(address)) {
        address = str::from_utf8(hop).ok().and_then(parse_address);
    }
    // A client can add to this list too, but cannot take its proxy's `http` out.
    let mut schemes = headers.list("x-forwarded-proto").peekable();
    match schemes.peek() {
        None => Origin { address, ..peer },
        Some(_) => {
            Origin { address, is_tls: schemes.all(|scheme| scheme.eq_ignore_ascii_case(b"https")), tls_version: None }
        }
    }
}

fn parse_address(text: &str) -> Option<IpAddr> {
    let address = text.parse().or_else(|_| text.parse().map(|with_port: SocketAddr| with_port.ip()));
    address.ok().map(|address| address.to_canonical())
}
