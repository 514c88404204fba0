//! Keeps webhooks from being used to reach into the network that Firstcome runs in.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use ipnet::IpNet;
use url::{Host, Url};

use crate::text::check_line;
use crate::{Error, Result};

const MAX_URL_BYTES: usize = 2000;
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(3);

/// IANA's special-purpose ranges, and all of IPv6 that is not global unicast.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
        192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges.split_whitespace().map(|range| range.parse().expect("these are ranges")).collect()
});

#[derive(Clone, Default)]
pub struct Destinations {
    /// Private ranges that the operator has opened.
    pub allowed: Vec<IpNet>,
}

impl Destinations {
    fn check(&self, address: IpAddr) -> Result<()> {
        let meant = match address.to_canonical() {
            // NAT64 carries an IPv4 address.
            IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
                Ipv4Addr::from_bits(v6.to_bits() as u32).into()
            }
            plain => plain,
        };
        let within = |range: &IpNet| range.contains(&meant);
        if NOT_PUBLIC.iter().any(within) && !self.allowed.iter().any(within) {
            return Err(Error::Invalid(format!(
                "url leads to {meant}, a private address that FIRSTCOME_WEBHOOK_ALLOW does not list"
            )));
        }
        Ok(())
    }

    /// The addresses of a host name that may be connected to. Connect to these, and do not resolve again.
    pub async fn resolve(&self, host: &str) -> Result<Vec<SocketAddr>> {
        let found =
            tokio::time::timeout(RESOLVE_TIMEOUT, tokio::net::lookup_host((host, 0))).await.ok().and_then(Result::ok);
        let found = found.ok_or_else(|| Error::NotFound(format!("`{host}` does not resolve")))?;
        let (allowed, refused): (Vec<_>, Vec<_>) = found.partition(|address| self.check(address.ip()).is_ok());
        match refused.first() {
            Some(address) if allowed.is_empty() => self.check(address.ip()).map(|()| allowed),
            _ => Ok(allowed),
        }
    }

    /// Checks all that needs no look-up.
    pub fn parse(&self, url: &str) -> Result<Url> {
        check_line("url", url, MAX_URL_BYTES)?;
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| Error::Invalid("url must be an http:// or https:// URL".into()))?;
        match url.host() {
            _ if !url.username().is_empty() || url.password().is_some() => {
                Err(Error::Invalid("url must not carry a login; verify the signature instead".into()))
            }
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            _ => Ok(()),
        }
        .map(|()| url)
    }

    /// For a new webhook. A name that does not resolve yet is let in, as each delivery is checked again.
    pub(super) async fn admit(&self, url: &str) -> Result<Url> {
        let url = self.parse(url)?;
        if let Some(name) = url.domain()
            && let Err(refusal @ Error::Invalid(_)) = self.resolve(name).await
        {
            return Err(refusal);
        }
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_refused_in_every_spelling_unless_allowed() {
        let reaches = |destinations: &Destinations, host: &str| destinations.parse(&format!("http://{host}/")).is_ok();
        let hosts = "127.1 2130706433 0x7f.0.0.1 0.0.0.0 10.1.2.3 100.64.0.1 169.254.1.1 [::1] [::] [fd00::1] [fe80::1] \
            [::ffff:127.0.0.1] [64:ff9b::a00:1] [2002:7f00:1::]";
        for host in hosts.split(' ') {
            assert!(!reaches(&Destinations::default(), host), "{host}");
        }
        assert!(reaches(&Destinations::default(), "93.184.0.1") && reaches(&Destinations::default(), "[2600::1]"));

        let office = Destinations { allowed: vec!["10.1.0.0/16".parse().unwrap()] };
        assert!(reaches(&office, "10.1.2.3") && !reaches(&office, "10.2.2.3"));
    }
}
