//! How a key proves itself to the gateway, and its wallet to the registry.

use serde::{Deserialize, Serialize};

use crate::{
    Body, Header, Result, Signed, require,
    wallet::{self, Claim, Wallet},
};

/// A key's answer to a login challenge. Its `id` is the challenge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    /// Where the token is to work: the mesh, or one world of it.
    pub audience: String,
}

impl Body for Login {
    const SCHEMA: &str = "trustmesh.login.v1";
    const MAX_BYTES: usize = 2048;
}

/// An agent's claim to a wallet, with the wallet's consent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Identity {
    /// The account or the token.
    pub claim: Claim,
    /// The wallet's `personal_sign` of [`wallet::binding_message`], in hex.
    pub wallet_signature: String,
}

impl Identity {
    fn signed_by(&self, header: &Header, wallet: Wallet) -> Result<()> {
        let message = wallet::binding_message(&header.mesh, &header.issuer);
        require!(
            Wallet::recover(&message, &self.wallet_signature)? == wallet,
            WalletProofInvalid,
            "{wallet} did not sign {message:?}; a contract wallet cannot, and is not supported"
        );
        Ok(())
    }
}

impl Body for Identity {
    const SCHEMA: &str = "trustmesh.identity.v1";

    fn prove(&self, header: &Header) -> Result<()> {
        match self.claim {
            Claim::Account { wallet, .. } => self.signed_by(header, wallet),
            // Only the chain knows a token's wallet, so this proves nothing until an `Ownership` wraps it.
            Claim::Token { .. } => Ok(()),
        }
    }
}

/// The registry's record of who owned the token that an agent claims.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ownership {
    /// The agent's claim.
    pub identity: Signed<Identity>,
    /// What `ownerOf` answered.
    pub owner: Wallet,
    /// At which block.
    pub block: u64,
}

impl Body for Ownership {
    const SCHEMA: &str = "trustmesh.ownership.v1";

    fn validate(&self, header: &Header) -> Result<()> {
        require!(
            matches!(self.identity.claim, Claim::Token { .. }),
            DocumentInvalid,
            "the claim is not of a token"
        );
        require!(
            header.mesh == self.identity.header().mesh,
            MeshMismatch,
            "the claim was signed for another mesh"
        );
        Ok(())
    }

    fn prove(&self, _: &Header) -> Result<()> {
        let identity = self.identity.clone().verify()?;
        identity.signed_by(identity.header(), self.owner)
    }
}
