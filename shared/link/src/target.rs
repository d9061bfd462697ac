//! One URL of a channel.

use anyhow::{Context, Result, ensure};
use http::{
    Uri,
    uri::{Authority, Scheme},
};
use rustls::pki_types::ServerName;

use crate::Tls;

#[derive(Clone)]
pub struct Target {
    pub scheme: Scheme,
    pub authority: Authority,
    /// Without the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
    /// With the name that the server's certificate must have.
    pub tls: Option<(Tls, ServerName<'static>)>,
}

impl Target {
    pub fn parse(url: &str, tls: Option<&Tls>) -> Result<Self> {
        let uri: Uri = url.parse().with_context(|| format!("{url:?} is not a URL"))?;
        let (scheme, usual_port) = if tls.is_some() { (Scheme::HTTPS, 443) } else { (Scheme::HTTP, 80) };
        ensure!(uri.scheme() == Some(&scheme), "{url:?} must start with {scheme}://");
        let authority = uri.authority().with_context(|| format!("{url:?} names no host"))?.clone();
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        ensure!(
            authority.port().is_some() || authority.as_str().ends_with(authority.host()),
            "the port of {url:?} is not a number up to 65535"
        );
        let secured = |tls: &Tls| {
            let name = ServerName::try_from(tls.name.unwrap_or(&host).to_owned());
            name.map(|name| (tls.clone(), name)).with_context(|| format!("{host:?} is not a host's name"))
        };
        let (tls, port) = (tls.map(secured).transpose()?, authority.port_u16().unwrap_or(usual_port));
        Ok(Self { scheme, authority, host, port, tls })
    }

    /// The path of `call`, here.
    pub fn locate(&self, call: &Uri) -> Uri {
        let mut parts = http::uri::Parts::default();
        (parts.scheme, parts.authority) = (Some(self.scheme.clone()), Some(self.authority.clone()));
        parts.path_and_query = call.path_and_query().cloned();
        Uri::from_parts(parts).unwrap_or_default()
    }
}
