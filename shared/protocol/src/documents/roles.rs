//! What admins sign: who holds which role, whose receipts count, and who is shut out.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Body, Did, Header, Name, Result, note::VerifierKey, require, wallet::Wallet};

/// A log's first entry, signed by the log's own key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Genesis {
    /// The first admin.
    pub admin: Did,
    /// The keys of the services that sign entries, by service.
    pub services: BTreeMap<Name, Did>,
}

impl Body for Genesis {
    const SCHEMA: &str = "trustmesh.genesis.v1";
}

keywords! {
    /// What a key may do in a mesh. Issuers are approved apart, with their categories.
    exact Role {
        /// Approves, suspends, rules on disputes and grants roles.
        Admin = "admin",
        /// Reads everything.
        Auditor = "auditor",
        /// Signs decisions, execution receipts and token ownership.
        Service = "service",
        /// Its cosignature on a checkpoint makes the finalized receipts under it `anchored`.
        Witness = "witness",
        /// Its cosignature says that it holds a copy, which makes them `replicated`.
        Mirror = "mirror",
    }
}

/// Grants or withdraws a role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoleChange {
    /// Whose.
    pub key: Did,
    /// Which.
    pub role: Role,
    /// Whether the key holds it from now on.
    pub granted: bool,
}

impl Body for RoleChange {
    const SCHEMA: &str = "trustmesh.role.v1";
}

keywords! {
    /// How far an issuer is believed.
    any_case Stage {
        /// Its receipts weigh 0.5.
        New = "new",
        /// Its receipts weigh 0.8.
        Provisional = "provisional",
        /// Its receipts weigh 1.
        Established = "established",
    }
}

impl Stage {
    /// The factor on its receipts' weight.
    pub fn weight(self) -> f64 {
        match self {
            Self::New => 0.5,
            Self::Provisional => 0.8,
            Self::Established => 1.0,
        }
    }
}

/// Makes a key's receipts count, or changes on what terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssuerApproval {
    /// The issuer.
    pub key: Did,
    /// What it may issue receipts about.
    pub categories: BTreeSet<Name>,
    /// How far it is believed.
    pub stage: Stage,
}

impl Body for IssuerApproval {
    const SCHEMA: &str = "trustmesh.issuer.v1";

    fn validate(&self, _: &Header) -> Result<()> {
        require!(!self.categories.is_empty(), DocumentInvalid, "an issuer needs at least one category");
        Ok(())
    }
}

/// Stops an issuer, and discounts what it has issued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    /// The issuer.
    pub key: Did,
    /// Its receipts from this log index on count for nothing; 0 for all.
    pub since: u64,
}

impl Body for Revocation {
    const SCHEMA: &str = "trustmesh.revocation.v1";
}

/// Accepts, or stops accepting, disclosures from another mesh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Peer {
    /// Its log's key, whose name is its origin.
    pub log_key: VerifierKey,
    /// How far it is believed; left out, it is no longer a peer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
}

impl Body for Peer {
    const SCHEMA: &str = "trustmesh.peer.v1";
}

/// Denies everything to a key or to all agents of a wallet, or lifts that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suspension {
    /// The key, if it is not a wallet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Did>,
    /// The wallet, if it is not a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wallet: Option<Wallet>,
    /// Whether it is suspended from now on.
    pub suspended: bool,
    /// Why, for people.
    pub note: String,
}

impl Body for Suspension {
    const SCHEMA: &str = "trustmesh.suspension.v1";

    fn validate(&self, _: &Header) -> Result<()> {
        require!(
            self.key.is_some() != self.wallet.is_some(),
            DocumentInvalid,
            "a suspension names a `key` or a `wallet`"
        );
        Ok(())
    }
}
