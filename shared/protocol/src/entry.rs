//! What a log holds.

use crate::{
    Body, Content, Did, Digest, Header, Name, Result, Signed, Timestamp, Verified, documents::*,
    json::Fields, refusal,
};

macro_rules! entries {
    ($($body:ident),+ $(,)?) => {
        /// Any document that can be logged.
        #[derive(Clone, Debug)]
        pub enum Entry {
            $(#[doc = concat!("See [`", stringify!($body), "`].")] $body(Box<$body>),)+
        }

        impl Content for Entry {
            fn read(schema: &str, size: usize, fields: Fields<'_>) -> Result<(Header, Self)> {
                match schema {
                    $($body::SCHEMA => {
                        $body::read(schema, size, fields).map(|(header, body)| (header, Self::$body(Box::new(body))))
                    })+
                    _ => Err(refusal!(SchemaUnsupported, "{schema:?} is not a schema that a log holds")),
                }
            }

            fn prove_inner(&self, header: &Header) -> Result<()> {
                match self {
                    $(Self::$body(body) => body.prove(header),)+
                }
            }
        }
    };
}

entries! {
    Receipt, Decision, ReceiptChange, Approval, DelegationEnd, Genesis, RoleChange, IssuerApproval, Revocation, Peer,
    Suspension, Registration, WorldApproval, WorldRejection, Policy, Identity, Ownership,
}

/// The parts of the log that a follower can ask for. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// All that can change who is who or end a grant, which takes in negative receipts and delegations.
    Directory = 1,
    /// The other receipts.
    Receipts = 2,
    /// The other decisions.
    Decisions = 3,
}

impl Entry {
    /// Which followers need it.
    pub fn topic(&self) -> Topic {
        match self {
            Self::Receipt(receipt) if !receipt.is_negative() => Topic::Receipts,
            Self::Decision(decision) if !decision.delegates() => Topic::Decisions,
            _ => Topic::Directory,
        }
    }

    /// The key that it is about, which may read it.
    pub fn subject(&self) -> Option<Did> {
        match self {
            Self::Receipt(receipt) => Some(receipt.subject),
            Self::Decision(decision) => Some(decision.agent),
            Self::ReceiptChange(change) => Some(change.subject),
            Self::Approval(approval) => Some(approval.agent),
            Self::RoleChange(change) => Some(change.key),
            Self::IssuerApproval(approval) => Some(approval.key),
            Self::Revocation(revocation) => Some(revocation.key),
            Self::Suspension(suspension) => suspension.key,
            Self::Ownership(ownership) => Some(ownership.identity.header().issuer),
            _ => None,
        }
    }

    /// The world that it concerns, whose key and operator may read it.
    pub fn world(&self) -> Option<&Name> {
        match self {
            Self::Receipt(receipt) => receipt.world.as_ref(),
            Self::Decision(decision) => Some(&decision.world),
            Self::Registration(registration) => Some(&registration.record.slug),
            Self::WorldApproval(approval) => Some(&approval.world),
            Self::WorldRejection(rejection) => Some(&rejection.world),
            Self::Policy(policy) => Some(&policy.world),
            _ => None,
        }
    }

    /// The index of the earlier entry that it answers.
    pub fn refers_to(&self) -> Option<u64> {
        match self {
            Self::ReceiptChange(change) => Some(change.receipt),
            Self::Approval(approval) => Some(approval.decision),
            Self::DelegationEnd(end) => Some(end.delegation),
            _ => None,
        }
    }

    /// What makes an entry unique in a log: its issuer and `id`. A decision's `id` stands alone, with no
    /// issuer, so that a request is decided once even if admission's key changes between two tries.
    pub fn unique_key(issuer: Option<&Did>, id: &str) -> [u8; 16] {
        let Digest(digest) = Digest::of([issuer.map_or(&[0; 32], Did::as_bytes), id.as_bytes()]);
        std::array::from_fn(|at| digest[at])
    }
}

impl Signed<Entry> {
    /// See [`Entry::unique_key`].
    pub fn unique_key(&self) -> [u8; 16] {
        let scoped = !matches!(self.body(), Entry::Decision(_));
        Entry::unique_key(scoped.then_some(&self.header().issuer), &self.header().id)
    }
}

/// An entry in its place in a log. Views are built from these and from nothing else.
#[derive(Clone, Debug)]
pub struct Logged {
    /// Its position, from 0.
    pub index: u64,
    /// When the ledger logged it.
    pub at: Timestamp,
    document: Signed<Entry>,
}

impl Logged {
    /// Gives a verified entry its place.
    pub fn new(index: u64, at: Timestamp, entry: Verified<Entry>) -> Self {
        Self { index, at, document: entry.into_signed() }
    }

    /// Reads an entry that the ledger has served. The ledger verified it, so this does not.
    pub fn from_ledger(index: u64, at: Timestamp, document: &[u8]) -> Result<Self> {
        let document =
            Signed::parse(document).map_err(|refusal| refusal.about(format_args!("entry {index}")))?;
        Ok(Self { index, at, document })
    }

    /// The document.
    pub fn document(&self) -> &Signed<Entry> {
        &self.document
    }

    /// Its body.
    pub fn entry(&self) -> &Entry {
        self.document.body()
    }

    /// Its common fields.
    pub fn header(&self) -> &Header {
        self.document.header()
    }

    /// The document as a policy, if it is one.
    pub fn as_policy(&self) -> Option<Signed<Policy>> {
        let Entry::Policy(policy) = self.entry() else { return None };
        Some(self.document.with_body(Policy::clone(policy)))
    }
}
