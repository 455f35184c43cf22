//! Where a request comes from. What its headers say of that is believed only from a configured proxy.

use std::net::{IpAddr, SocketAddr};

use http::HeaderMap;
use ipnet::IpNet;

use crate::syntax::Headers;

/// The client's end of a request, as far as it can be trusted.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// Absent if a trusted proxy gave one that cannot be read.
    pub address: Option<IpAddr>,
    pub is_tls: bool,
    /// Absent if a proxy ended the client's TLS.
    pub tls_version: Option<&'static str>,
}

/// `peer` is the other end of the connection.
pub fn origin(peer: Origin, headers: &HeaderMap, proxies: &[IpNet]) -> Origin {
    let is_proxy = |address: Option<IpAddr>| address.is_some_and(|ip| proxies.iter().any(|proxy| proxy.contains(&ip)));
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
    if schemes.peek().is_none() {
        return Origin { address, ..peer };
    }
    Origin { address, is_tls: schemes.all(|scheme| scheme.eq_ignore_ascii_case(b"https")), tls_version: None }
}

fn parse_address(text: &str) -> Option<IpAddr> {
    let address = text.parse().or_else(|_| text.parse().map(|with_port: SocketAddr| with_port.ip()));
    address.ok().map(|address| address.to_canonical())
}

/// Written as `10.0.0.0/8`, `2001:db8::/32`, or one address. IPv4 that is spelt as IPv6 counts as IPv4.
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    let parse = || {
        let given = match text.split_once('/') {
            Some((address, bits)) => IpNet::new(address.parse().ok()?, bits.parse().ok()?).ok()?,
            None => text.parse::<IpAddr>().ok()?.into(),
        };
        let (host, host_bits) = (IpNet::from(given.addr().to_canonical()), given.max_prefix_len() - given.prefix_len());
        IpNet::new(host.addr(), host.max_prefix_len().checked_sub(host_bits)?).ok()
    };
    parse().ok_or_else(|| format!("{text:.64} is not an IP address, or a range such as 10.0.0.0/8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_the_addresses_that_share_its_bits() {
        for (range, address, inside) in [
            ("10.0.0.0/8", "10.255.0.1", true),
            ("10.0.0.0/8", "11.0.0.0", false),
            ("10.1.2.3/31", "10.1.2.2", true),
            ("10.1.2.3", "10.1.2.2", false),
            ("0.0.0.0/0", "::ffff:1.2.3.4", true),
            ("0.0.0.0/0", "::1", false),
            ("::ffff:10.0.0.0/104", "10.9.9.9", true),
            ("2001:db8::/32", "2001:db8:1::1", true),
            ("2001:db8::/33", "2001:db8:8000::", false),
        ] {
            assert_eq!(parse_network(range).unwrap().contains(&parse_address(address).unwrap()), inside, "{range}");
        }
        for bad in ["", "10.0.0.0/33", "10.0.0/8", "::/129", "::ffff:10.0.0.0/95", "10.0.0.0/", "example.com"] {
            assert!(parse_network(bad).is_err(), "{bad}");
        }
    }
}
