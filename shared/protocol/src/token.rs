//! Bearer tokens: JWTs signed with EdDSA (RFC 8037), each for one audience.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde::{Deserialize, Serialize};

use crate::{Did, Duration, Key, Name, Result, Timestamp, json, refusal, require};

/// How long a token lasts.
pub const LIFETIME: Duration = Duration::minutes(15);

/// What a token says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claims {
    /// The mesh.
    pub iss: String,
    /// The key that logged in.
    pub sub: Did,
    /// The one place where it works.
    pub aud: String,
    /// When it was issued, in Unix seconds.
    pub iat: i64,
    /// When it ends, in Unix seconds.
    pub exp: i64,
}

impl Claims {
    /// The claims of a token that is issued `now`.
    pub fn new(mesh: &str, subject: Did, audience: &str, now: Timestamp) -> Self {
        let (iat, exp) = (now.millis() / 1000, (now + LIFETIME).millis() / 1000);
        Self { iss: mesh.to_owned(), sub: subject, aud: audience.to_owned(), iat, exp }
    }

    /// The token.
    pub fn sign(&self, key: &Key) -> Result<String> {
        let header = serde_json::json!({ "alg": "EdDSA", "kid": key.did(), "typ": "JWT" });
        let signed =
            format!("{}.{}", BASE64.encode(json::to_bytes(&header)?), BASE64.encode(json::to_bytes(self)?));
        Ok(format!("{signed}.{}", BASE64.encode(key.sign(signed.as_bytes()))))
    }

    /// Reads a token that `gateway` signed. [`Claims::check`] says whether it works here and now.
    pub fn open(token: &str, gateway: &Did) -> Result<Self> {
        json::parse(&open_jws(token, gateway)?)
            .map_err(|_| refusal!(Unauthenticated, "the token's claims are malformed"))
    }

    /// The subject, if the token is for `audience` and has not ended.
    pub fn check(&self, audience: &str, now: Timestamp) -> Result<Did> {
        require!(
            self.aud == audience,
            Unauthenticated,
            "the token is for {:?}, not for {audience:?}",
            self.aud
        );
        require!(now.millis() / 1000 < self.exp, Unauthenticated, "the token has expired; log in again");
        Ok(self.sub)
    }
}

/// The payload of a compact JWS that `signer` signed. The header cannot choose the algorithm or the key.
pub fn open_jws(token: &str, signer: &Did) -> Result<Vec<u8>> {
    let payload = token.rsplit_once('.').and_then(|(signed, signature)| {
        let good = signer.signed(signed.as_bytes(), &BASE64.decode(signature).ok()?);
        BASE64.decode(signed.split_once('.').filter(|_| good)?.1).ok()
    });
    payload.ok_or_else(|| {
        refusal!(Unauthenticated, "the token was not signed by this mesh's gateway; log in again")
    })
}

/// The audience of a token, or a disclosure, that an agent addresses to one world.
pub fn world_audience(mesh: &str, world: &Name) -> String {
    format!("{mesh}/worlds/{world}")
}

/// The audience of the gateway's own calls to a world. No login can ask for it.
pub fn gateway_call_audience(mesh: &str, world: &Name) -> String {
    format!("{mesh}/calls/{world}")
}
