//! Who may call the API: not another site's page, not under a strange host name, and not without
//! the token.

use std::net::{IpAddr, SocketAddr};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use super::error::{Code, Error};
use crate::server::settings::{Names, Settings, Token};

pub struct Access {
    token: Option<Token>,
    on_loopback: bool,
    /// In lower case.
    hosts: Names,
}

impl Access {
    pub fn new(settings: &Settings, address: SocketAddr) -> Self {
        let on_loopback = address.ip().to_canonical().is_loopback();
        if !on_loopback && settings.token.is_none() {
            tracing::info!(
                "the API is closed, since {address} is not loopback and `http.token` is not set"
            );
        }
        let hosts =
            Names(settings.allowed_hosts.0.iter().map(|host| host.to_lowercase()).collect());
        Self { token: settings.token.clone(), on_loopback, hosts }
    }

    pub fn admit(&self, headers: &HeaderMap) -> Result<(), Error> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = text("host").unwrap_or_default();
        if !self.knows(host) {
            let message = format!("the host `{host}` is not among `http.allowed_hosts`");
            return Err(Code::UnknownHost.because(message));
        }
        if !is_own_site(text("sec-fetch-site"), text("origin"), host) {
            return Err(Code::CrossSite.because("the API refuses requests from other sites' pages"));
        }
        match &self.token {
            Some(token) if bearer(headers).is_some_and(|offered| token.admits(offered)) => Ok(()),
            Some(_) => Err(Code::Unauthorized
                .because("send the service's `http.token` as `Authorization: Bearer TOKEN`")),
            None if self.on_loopback => Ok(()),
            None => Err(Code::TokenNotSet.because(
                "the service listens beyond loopback, so its API needs a token: set `http.token`, \
                 `http.token_file` or SEQUELA__HTTP__TOKEN, and restart it",
            )),
        }
    }

    /// A page whose name is rebound to this address is same-origin to the browser, and only its
    /// `Host` gives it away. Beyond loopback the service goes by names that it can't know, and
    /// such a page lacks the token.
    fn knows(&self, host: &str) -> bool {
        if !self.on_loopback && self.hosts.0.is_empty() {
            return true;
        }
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_end_matches('.').to_lowercase();
        let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        !host.contains('@') && (is_address || name == "localhost" || self.hosts.contains(&name))
    }
}

/// A browser that says where a request comes from is believed, since a proxy may change `Host`.
/// Older ones, and all over plain HTTP beyond loopback, send only `Origin`.
fn is_own_site(site: Option<&str>, origin: Option<&str>, host: &str) -> bool {
    match (site, origin) {
        (Some("same-origin"), _) | (Some("none") | None, None) => true,
        (Some("none") | None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host))
        }
        (Some(_), _) => false,
    }
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let value = headers.get(header::AUTHORIZATION)?.as_bytes();
    let (scheme, token) = value.split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token.trim_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(listen: &str, settings: &str, headers: &[(&'static str, &str)]) -> Option<Code> {
        let access =
            Access::new(&serde_saphyr::from_str(settings).unwrap(), listen.parse().unwrap());
        let mut map = HeaderMap::new();
        for (name, value) in [("host", "localhost:9464")].iter().chain(headers) {
            map.insert(*name, value.parse().unwrap());
        }
        access.admit(&map).err().map(|error| error.code)
    }

    #[test]
    fn beyond_loopback_the_api_is_closed_until_a_token_is_set() {
        for listen in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert_eq!(refusal(listen, "{}", &[]), None);
        }
        for listen in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert_eq!(
                refusal(listen, "{}", &[("authorization", "Bearer x")]),
                Some(Code::TokenNotSet)
            );
            assert_eq!(refusal(listen, "token: x", &[("authorization", "Bearer x")]), None);
        }
    }

    #[test]
    fn a_token_that_is_set_is_needed_on_loopback_too() {
        let offer = |value| refusal("127.0.0.1:1", "token: abc", &[("authorization", value)]);
        assert_eq!(refusal("127.0.0.1:1", "token: abc", &[]), Some(Code::Unauthorized));
        for wrong in ["abc", "Bearer", "Bearer ", "Bearer ab", "Basic  abc"] {
            assert_eq!(offer(wrong), Some(Code::Unauthorized), "{wrong}");
        }
        assert_eq!(offer("bearer abc"), None);
    }

    #[test]
    fn strange_host_names_are_refused() {
        let settings = "allowed_hosts: ['*.Corp.example']";
        let under = |host| refusal("127.0.0.1:1", settings, &[("host", host)]);
        for host in
            ["LOCALHOST", "localhost.:80", "127.0.0.1:9464", "[::1]:9464", "cep.corp.example"]
        {
            assert_eq!(under(host), None, "{host}");
        }
        for host in
            ["", "other.example", "localhost.other.example", "127.0.0.1.example", "a@localhost"]
        {
            assert_eq!(under(host), Some(Code::UnknownHost), "{host}");
        }
        let call = [("host", "sequela.svc"), ("authorization", "Bearer x")];
        assert_eq!(refusal("0.0.0.0:1", "token: x", &call), None);
        assert_eq!(
            refusal("0.0.0.0:1", "{token: x, allowed_hosts: a}", &call),
            Some(Code::UnknownHost)
        );
    }

    #[test]
    fn other_sites_are_refused() {
        let from = |name, value| refusal("127.0.0.1:1", "{}", &[(name, value)]);
        assert_eq!(from("origin", "http://localhost:9464"), None);
        assert_eq!(from("sec-fetch-site", "same-origin"), None);
        assert_eq!(from("sec-fetch-site", "none"), None);
        for origin in ["http://localhost:3000", "https://other.example", "null"] {
            assert_eq!(from("origin", origin), Some(Code::CrossSite), "{origin}");
        }
        for site in ["cross-site", "same-site"] {
            assert_eq!(from("sec-fetch-site", site), Some(Code::CrossSite), "{site}");
        }
    }
}
