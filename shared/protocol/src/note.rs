//! Signed notes and their verifier keys (c2sp.org/signed-note).

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{Did, Digest, Key, Refusal, Result, refusal, require};

/// The signature type of plain Ed25519.
const ED25519: u8 = 0x01;
/// The format asks for at least 16.
const MAX_SIGNATURES: usize = 100;

/// A named public key, written `name+id+key`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifierKey {
    name: String,
    key: Did,
}

impl VerifierKey {
    /// Names a key. A log's key is named after its origin.
    pub fn new(name: &str, key: Did) -> Result<Self> {
        require!(
            is_key_name(name),
            ArgumentInvalid,
            "{name:?} cannot name a log or a cosigner: it needs 1 to 255 bytes, with no space or `+`, like example.com/mesh"
        );
        Ok(Self { name: name.to_owned(), key })
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The key.
    pub fn did(&self) -> Did {
        self.key
    }

    /// Signs `text`, which ends in a newline, with the private half of this key.
    pub fn sign(&self, key: &Key, text: &str) -> String {
        format!("{text}\n{}", self.line(ED25519, &key.sign(text.as_bytes())))
    }

    pub(crate) fn line(&self, signature_type: u8, signature: &[u8]) -> String {
        let signature = BASE64_STANDARD.encode([&self.id(signature_type)[..], signature].concat());
        format!("— {} {signature}\n", self.name)
    }

    pub(crate) fn id(&self, signature_type: u8) -> [u8; 4] {
        key_id(&self.name, signature_type, &self.key)
    }

    /// Reads `name+id+key`, where the key starts with its signature type. `what` names that type.
    pub(crate) fn read(text: &str, signature_type: u8, what: &str) -> Result<Self> {
        let malformed = || refusal!(ArgumentInvalid, "not {what}, which is written name+id+key");
        let (name, rest) = text.trim().split_once('+').ok_or_else(malformed)?;
        let (id, key) = rest.split_once('+').ok_or_else(malformed)?;
        let key = BASE64_STANDARD.decode(key).map_err(|_| malformed())?;
        let key = key.strip_prefix(&[signature_type]).ok_or_else(malformed)?;
        let key = Self::new(name, Did::from_bytes(key)?)?;
        let matches = id.eq_ignore_ascii_case(&hex::encode(key.id(signature_type)));
        require!(matches, ArgumentInvalid, "the verifier key's id {id:?} does not fit its name and key");
        Ok(key)
    }

    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>, signature_type: u8) -> fmt::Result {
        let key = BASE64_STANDARD.encode([&[signature_type][..], self.key.as_bytes()].concat());
        write!(f, "{}+{}+{key}", self.name, hex::encode(self.id(signature_type)))
    }
}

/// The four bytes that tell keys of one name apart.
pub fn key_id(name: &str, signature_type: u8, key: &Did) -> [u8; 4] {
    let Digest([a, b, c, d, ..]) = Digest::of([name.as_bytes(), &[b'\n', signature_type], key.as_bytes()]);
    [a, b, c, d]
}

fn is_key_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && !name.contains(|c: char| c == '+' || c.is_whitespace() || c.is_control())
}

impl FromStr for VerifierKey {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(text, ED25519, "an Ed25519 verifier key")
    }
}

impl fmt::Display for VerifierKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, ED25519)
    }
}

serde_as_text!(VerifierKey);

/// A well-formed note, none of whose signatures has been checked.
#[derive(Debug)]
pub struct Note<'a> {
    /// What was signed, with its final newline.
    pub text: &'a str,
    /// Each key's name, and its id followed by its signature.
    signatures: Vec<(&'a str, Vec<u8>)>,
}

impl<'a> Note<'a> {
    /// Splits a note into its text and its signatures.
    pub fn parse(note: &'a str) -> Result<Self> {
        let malformed = |what: &str| refusal!(CheckpointInvalid, "not a signed note: {what}");
        if note.contains(|c: char| c < ' ' && c != '\n') {
            return Err(malformed("it holds a control character"));
        }
        let blank =
            note.rfind("\n\n").ok_or_else(|| malformed("no blank line comes before the signatures"))?;
        let lines =
            note[blank + 2..].strip_suffix('\n').ok_or_else(|| malformed("it does not end in a newline"))?;
        let signatures = lines.split('\n').take(MAX_SIGNATURES + 1).map(|line| {
            let (name, signature) = line.strip_prefix("— ")?.split_once(' ')?;
            let signature = BASE64_STANDARD.decode(signature).ok()?;
            (is_key_name(name) && signature.len() > 4).then_some((name, signature))
        });
        let signatures: Vec<_> =
            signatures.collect::<Option<_>>().ok_or_else(|| malformed("a bad signature line"))?;
        require!(
            signatures.len() <= MAX_SIGNATURES,
            CheckpointInvalid,
            "more than {MAX_SIGNATURES} signatures"
        );
        Ok(Self { text: &note[..=blank], signatures })
    }

    /// The signatures that claim to be by the key of this name and id.
    pub fn signatures_by(&self, name: &str, id: [u8; 4]) -> impl Iterator<Item = &[u8]> {
        self.signatures
            .iter()
            .filter(move |(by, _)| *by == name)
            .filter_map(move |(_, line)| line.strip_prefix(&id))
    }

    /// The first of `keys` that signed. Unknown keys are ignored; a bad signature by a known key spoils the note.
    pub fn signer<'k>(&self, keys: &'k [VerifierKey]) -> Result<&'k VerifierKey> {
        let mut signer = None;
        for key in keys {
            for signature in self.signatures_by(&key.name, key.id(ED25519)) {
                let good = key.key.signed(self.text.as_bytes(), signature);
                require!(good, CheckpointInvalid, "the signature of {} does not verify", key.name);
                signer.get_or_insert(key);
            }
        }
        signer.ok_or_else(|| refusal!(CheckpointInvalid, "no pinned log key has signed the checkpoint"))
    }
}
