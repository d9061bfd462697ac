//! The one form of everything signed: a JSON object with `schema`, `issuer`, `issuedAt` and `signature`.

use std::ops::{Deref, Range};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{
    Did, Key, Reason, Result, Timestamp,
    json::{self, Fields},
    limits, merkle, refusal, require,
};

/// Which of `id` and `mesh` a schema carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Both, so that it is logged once and cannot be played again elsewhere.
    Local,
    /// Only `id`: a receipt may travel between meshes.
    Portable,
    /// Neither: it is never logged.
    Passing,
}

/// The fields that are common to all documents.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// What kind of document this is.
    pub schema: &'static str,
    /// Who signed it.
    pub issuer: Did,
    /// When, by the signer's clock.
    pub issued_at: Timestamp,
    /// Unique per issuer; empty if the form has none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The mesh that it is meant for; empty if the form has none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub mesh: String,
}

/// The fields of one schema.
pub trait Body: Serialize + DeserializeOwned {
    /// The value of `schema`.
    const SCHEMA: &'static str;
    /// Which common fields it carries.
    const FORM: Form = Form::Local;
    /// The most canonical bytes that it may have.
    const MAX_BYTES: usize = limits::DOCUMENT_BYTES;
    /// How deep it may nest.
    const MAX_DEPTH: usize = limits::NESTING;

    /// The rules that types alone do not enforce. They run on every parse, so they are cheap.
    fn validate(&self, _header: &Header) -> Result<()> {
        Ok(())
    }

    /// Checks the signatures inside the body. It runs once, when the document is verified.
    fn prove(&self, _header: &Header) -> Result<()> {
        Ok(())
    }
}

/// What a [`Signed`] can hold: one [`Body`], or a choice of them such as [`Entry`](crate::Entry).
pub trait Content: Sized {
    /// How deep it may nest.
    const DEPTH: usize = limits::NESTING;

    /// Reads a document of `schema` and of `size` canonical bytes.
    fn read(schema: &str, size: usize, fields: Fields<'_>) -> Result<(Header, Self)>;

    /// See [`Body::prove`].
    fn prove_inner(&self, header: &Header) -> Result<()>;
}

impl<T: Body> Content for T {
    const DEPTH: usize = T::MAX_DEPTH;

    fn read(schema: &str, size: usize, mut fields: Fields<'_>) -> Result<(Header, Self)> {
        require!(
            schema == T::SCHEMA,
            SchemaUnsupported,
            "the schema is {schema:?}; expected \"{}\"",
            T::SCHEMA
        );
        limits::at_most("canonical bytes of the document", size, T::MAX_BYTES)?;
        let header = Header {
            schema: T::SCHEMA,
            issuer: fields.take("issuer")?.0,
            issued_at: fields.take("issuedAt")?.0,
            id: if T::FORM == Form::Passing { String::new() } else { fields.take("id")?.0 },
            mesh: if T::FORM == Form::Local { fields.take("mesh")?.0 } else { String::new() },
        };
        let body = fields.finish()?;
        validate(&header, &body)?;
        Ok((header, body))
    }

    fn prove_inner(&self, header: &Header) -> Result<()> {
        self.prove(header)
    }
}

fn validate<T: Body>(header: &Header, body: &T) -> Result<()> {
    let id = if T::FORM == Form::Passing { Ok(()) } else { limits::identifier("id", &header.id) };
    id.and_then(|()| body.validate(header)).map_err(|refusal| match refusal.reason {
        Reason::ArgumentInvalid => refusal.because(Reason::DocumentInvalid),
        _ => refusal,
    })
}

/// A well-formed document whose signature has not been checked.
#[derive(Clone, Debug)]
pub struct Signed<T> {
    header: Header,
    body: T,
    canonical: Bytes,
    signature: [u8; 64],
    /// The signature's member, with the comma before it: what the signed bytes leave out.
    unsigned_gap: Range<usize>,
}

impl<T: Content> Signed<T> {
    /// Reads any spelling of a document.
    pub fn parse(input: &[u8]) -> Result<Self> {
        let canonical = json::read(input, T::DEPTH)?;
        let mut fields = Fields::of(&canonical)?;
        let (schema, _): (String, _) = fields.take("schema")?;
        let signature = fields.take::<String>("signature");
        let (header, body) = T::read(&schema, canonical.text.len(), fields)?;
        let (encoded, member) = signature?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(&encoded).ok().and_then(|raw| raw.try_into().ok());
        let signature = signature
            .ok_or_else(|| refusal!(SignatureInvalid, "`signature` is not 64 bytes in unpadded base64url"))?;
        // `schema` sorts before `signature`, so a comma always comes first.
        let unsigned_gap = member.start - 1..member.end;
        Ok(Self { header, body, canonical: canonical.text.into(), signature, unsigned_gap })
    }
}

impl<T: Body> Signed<T> {
    /// Signs a body. `id` and `mesh` are left out where its [`Form`] has none.
    pub fn sign(key: &Key, issued_at: Timestamp, id: &str, mesh: &str, body: T) -> Result<Self> {
        #[derive(Serialize)]
        struct Unsigned<'a, T> {
            #[serde(flatten)]
            header: &'a Header,
            #[serde(flatten)]
            body: &'a T,
        }

        let header = Header {
            schema: T::SCHEMA,
            issuer: key.did(),
            issued_at,
            id: if T::FORM == Form::Passing { "" } else { id }.to_owned(),
            mesh: if T::FORM == Form::Local { mesh } else { "" }.to_owned(),
        };
        validate(&header, &body)?;
        let unsigned = json::to_bytes(&Unsigned { header: &header, body: &body })?;
        let json::Canonical { mut text, members } = json::read(&unsigned, T::MAX_DEPTH)?;
        let signature = key.sign(text.as_bytes());

        let member = format!(",\"signature\":\"{}\"", BASE64_URL_SAFE_NO_PAD.encode(signature));
        let before = members.iter().take_while(|member| *member.key < *"signature").last();
        let at = before.map_or(0, |member| member.span.end);
        text.insert_str(at, &member);
        limits::at_most("canonical bytes of the document", text.len(), T::MAX_BYTES)?;
        Ok(Self { header, body, canonical: text.into(), signature, unsigned_gap: at..at + member.len() })
    }

    /// Signs a body of the form [`Form::Passing`].
    pub fn sign_passing(key: &Key, issued_at: Timestamp, body: T) -> Result<Self> {
        Self::sign(key, issued_at, "", "", body)
    }
}

impl<T> Signed<T> {
    /// The common fields.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The schema's own fields.
    pub fn body(&self) -> &T {
        &self.body
    }

    /// The canonical bytes, signature included.
    pub fn bytes(&self) -> &Bytes {
        &self.canonical
    }

    /// The canonical bytes and the body.
    pub fn into_parts(self) -> (Bytes, T) {
        (self.canonical, self.body)
    }

    /// The hash under which a log holds it.
    pub fn leaf_hash(&self) -> merkle::Hash {
        merkle::leaf_hash(&self.canonical)
    }

    /// The same document, seen as one of its possible bodies.
    pub(crate) fn with_body<U>(&self, body: U) -> Signed<U> {
        let Self { header, canonical, signature, unsigned_gap, .. } = self;
        Signed {
            header: header.clone(),
            body,
            canonical: canonical.clone(),
            signature: *signature,
            unsigned_gap: unsigned_gap.clone(),
        }
    }

    pub(crate) fn signature(&self) -> &[u8; 64] {
        &self.signature
    }

    pub(crate) fn signed_bytes(&self) -> Vec<u8> {
        [&self.canonical[..self.unsigned_gap.start], &self.canonical[self.unsigned_gap.end..]].concat()
    }
}

impl<T> Deref for Signed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

/// Inside another document it is a JSON object; in a snapshot it is its bytes.
impl<T> Serialize for Signed<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return self.canonical.serialize(serializer);
        }
        // Not as a `RawValue`, which cannot hold every key.
        let json::Literal(document) =
            serde_json::from_slice(&self.canonical).map_err(serde::ser::Error::custom)?;
        document.serialize(serializer)
    }
}

impl<'de, T: Content> Deserialize<'de> for Signed<T> {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let parsed = if input.is_human_readable() {
            Self::parse(Box::<RawValue>::deserialize(input)?.get().as_bytes())
        } else {
            Self::parse(&Bytes::deserialize(input)?)
        };
        parsed.map_err(|refusal| serde::de::Error::custom(refusal.message))
    }
}

/// The `schema` of a document, for a reader that takes several.
pub fn schema_of(input: &[u8]) -> Result<String> {
    let canonical = json::read(input, crate::disclosure::Disclosure::MAX_DEPTH)?;
    let schema = Fields::of(&canonical)?.take("schema");
    Ok(schema.map_err(|refusal| refusal.because(Reason::SchemaUnsupported))?.0)
}
