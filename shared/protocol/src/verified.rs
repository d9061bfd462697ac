//! Checking signatures, alone or in a batch, by one rule.

use std::ops::Deref;

use ed25519_zebra::{Signature, VerificationKeyBytes, batch};

use crate::{Content, Result, Signed, require};

/// Below this many, finding a bad signature by halving costs more than checking each.
const SMALLEST_BATCH: usize = 3;

/// A document whose signatures are good. Only the functions here make one.
#[derive(Clone, Debug)]
pub struct Verified<T>(Signed<T>);

impl<T: Content> Verified<T> {
    /// Reads and verifies a document.
    pub fn parse(input: &[u8]) -> Result<Self> {
        Signed::<T>::parse(input)?.verify()
    }

    /// Reads and verifies many documents, several times faster than one by one. A bad one fails alone.
    pub fn parse_all<B: AsRef<[u8]>>(inputs: impl IntoIterator<Item = B>) -> Vec<Result<Self>> {
        let parsed: Vec<_> = inputs.into_iter().map(|input| Signed::<T>::parse(input.as_ref())).collect();
        let items: Vec<_> = parsed.iter().flatten().map(batch_item).collect();
        let mut good = Vec::with_capacity(items.len());
        check_halving(&items, &mut good);
        let mut good = good.into_iter();
        parsed.into_iter().map(|signed| signed.and_then(|it| it.accept(good.next() == Some(true)))).collect()
    }

    /// The document, without the assurance.
    pub fn into_signed(self) -> Signed<T> {
        self.0
    }
}

impl<T: Content> Signed<T> {
    /// Checks the issuer's signature, and any that the body wraps.
    pub fn verify(self) -> Result<Verified<T>> {
        let good = batch_item(&self).verify_single().is_ok();
        self.accept(good)
    }

    fn accept(self, good: bool) -> Result<Verified<T>> {
        let header = self.header();
        require!(
            good,
            SignatureInvalid,
            "{} did not sign this {} as it stands",
            header.issuer,
            header.schema
        );
        self.body().prove_inner(header)?;
        Ok(Verified(self))
    }
}

fn batch_item<T>(signed: &Signed<T>) -> batch::Item {
    let key = VerificationKeyBytes::from(*signed.header().issuer.as_bytes());
    (key, Signature::from_bytes(signed.signature()), &signed.signed_bytes()).into()
}

/// A failed batch names no culprit, so it is split until the bad signatures stand alone.
fn check_halving(items: &[batch::Item], good: &mut Vec<bool>) {
    if items.len() < SMALLEST_BATCH {
        return good.extend(items.iter().map(|item| item.clone().verify_single().is_ok()));
    }
    let mut verifier = batch::Verifier::new();
    items.iter().for_each(|item| verifier.queue(item.clone()));
    if verifier.verify(rand::rng()).is_ok() {
        return good.resize(good.len() + items.len(), true);
    }
    let (left, right) = items.split_at(items.len() / 2);
    check_halving(left, good);
    check_halving(right, good);
}

impl<T> Deref for Verified<T> {
    type Target = Signed<T>;

    fn deref(&self) -> &Signed<T> {
        &self.0
    }
}
