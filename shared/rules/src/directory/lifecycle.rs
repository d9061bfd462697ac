//! A receipt's way from `pending` to `finalized` or `voided`.

use trustmesh_protocol::{
    Did, Duration, Entry, Logged, Result, Timestamp,
    documents::{ReceiptChange, ReceiptState, Role},
    refusal, require,
};

use super::Directory;

/// How long after it is logged a receipt can be disputed, or voided by its issuer.
const CHALLENGE_WINDOW: Duration = Duration::hours(24);

impl Directory {
    /// How long a dispute waits for an admin.
    pub const RULING_WINDOW: Duration = Duration::days(7);

    /// The state of the receipt at `index`. `anchored` and `replicated` are kinds of `finalized` that
    /// depend on others' signatures, which the ledger holds.
    pub fn receipt_state(&self, index: u64, logged_at: Timestamp, now: Timestamp) -> ReceiptState {
        match self.receipt_changes.get(&index) {
            None if now - logged_at < CHALLENGE_WINDOW => ReceiptState::Pending,
            Some(&(ReceiptState::Disputed, since)) if now - since < Self::RULING_WINDOW => {
                ReceiptState::Disputed
            }
            Some((ReceiptState::Voided, _)) => ReceiptState::Voided,
            _ => ReceiptState::Finalized,
        }
    }

    /// Whether the receipt at `index` has been voided.
    pub fn is_voided(&self, index: u64) -> bool {
        matches!(self.receipt_changes.get(&index), Some((ReceiptState::Voided, _)))
    }

    pub(super) fn check_receipt_change(
        &self,
        signer: &Did,
        change: &ReceiptChange,
        referent: Option<&Logged>,
        now: Timestamp,
    ) -> Result<()> {
        let ReceiptChange { receipt: index, subject, .. } = change;
        let logged = referent
            .filter(|it| matches!(it.entry(), Entry::Receipt(receipt) if receipt.subject == *subject));
        let logged =
            logged.ok_or_else(|| refusal!(NotFound, "entry {index} is not a receipt about {subject}"))?;
        let state = self.receipt_state(*index, logged.at, now);
        let follows = match change.state {
            ReceiptState::Disputed => {
                require!(signer == subject, PermissionDenied, "only its subject disputes a receipt");
                state == ReceiptState::Pending
            }
            ReceiptState::Voided if self.has_role(signer, Role::Admin) => state != ReceiptState::Voided,
            ReceiptState::Voided => {
                require!(
                    *signer == logged.header().issuer,
                    PermissionDenied,
                    "only its issuer or an admin voids a receipt"
                );
                // Else a stolen key could go on wiping out the receipts that its revocation let stand.
                let still_issues = match logged.entry().world() {
                    Some(_) => self.has_role(signer, Role::Service),
                    None => self.issuer(signer).is_some_and(|it| it.revoked.is_none() && it.key == *signer),
                };
                require!(
                    still_issues,
                    PermissionDenied,
                    "a revoked or replaced key cannot void its receipts; ask an admin"
                );
                state != ReceiptState::Voided && now - logged.at < CHALLENGE_WINDOW
            }
            _ => {
                self.require_role(signer, Role::Admin)?;
                state == ReceiptState::Disputed
            }
        };
        require!(
            follows,
            StateConflict,
            "receipt {index}, logged at {}, is {state}, so this key cannot make it {}: the challenge window is 24 h, \
             and only a disputed receipt gets a ruling",
            logged.at,
            change.state
        );
        Ok(())
    }
}
