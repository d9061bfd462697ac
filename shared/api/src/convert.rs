//! Between messages and the types of the pure crates.

use std::{collections::BTreeSet, fmt::Display, str::FromStr};

use trustmesh_protocol::{
    Citation, Duration, Logged, Reason, Refusal, Result, Score, Timestamp,
    documents::{MAX_WINDOW, TrustFacts},
    json, limits, require,
};
use trustmesh_rules::{
    scores::{Measured, Window},
    trust::DEFAULT_WINDOW,
};

use crate::{ledger, reason, scoring};

/// Parses a field of a request; a refusal names it.
pub fn field<T: FromStr<Err = Refusal>>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|refusal: Refusal| refusal.about(format_args!("`{name}`")))
}

/// Parses a field that may be empty.
pub fn optional_field<T: FromStr<Err = Refusal>>(name: &str, text: &str) -> Result<Option<T>> {
    (!text.is_empty()).then(|| field(name, text)).transpose()
}

/// An action's parameters in canonical form: a JSON object, which nothing at all also stands for.
pub fn params(raw: &[u8]) -> Result<String> {
    limits::at_most("bytes of `params`", raw.len(), limits::PARAMS_BYTES)?;
    let canonical =
        json::canonicalize(if raw.is_empty() { b"{}" } else { raw }).map_err(|it| it.about("`params`"))?;
    require!(canonical.starts_with('{'), ArgumentInvalid, "`params` must be a JSON object");
    limits::at_most("canonical bytes of `params`", canonical.len(), limits::PARAMS_BYTES)?;
    Ok(canonical)
}

impl From<Refusal> for reason::Refusal {
    fn from(refusal: Refusal) -> Self {
        let (decision_index, decision_id) = refusal.decision.map(|it| (it.index, it.id)).unzip();
        let (reason, decision_id) = (refusal.reason.to_string(), decision_id.unwrap_or_default());
        Self { reason, message: refusal.message, decision_index, decision_id }
    }
}

impl From<reason::Refusal> for Refusal {
    fn from(refusal: reason::Refusal) -> Self {
        let decision = refusal.decision_index.map(|index| Citation { index, id: refusal.decision_id });
        Self::new(refusal.reason.parse().unwrap_or(Reason::Unspecified), refusal.message).citing(decision)
    }
}

impl From<&Logged> for ledger::Entry {
    fn from(logged: &Logged) -> Self {
        Self {
            index: logged.index,
            logged_at: logged.at.millis(),
            document: logged.document().bytes().clone(),
        }
    }
}

impl ledger::Entry {
    /// Reads an entry that the ledger has served.
    pub fn parse(&self) -> Result<Logged> {
        Logged::from_ledger(self.index, Timestamp::from_millis(self.logged_at), &self.document)
    }
}

impl From<Result<u64>> for ledger::Appended {
    fn from(index: Result<u64>) -> Self {
        match index {
            Ok(index) => Self { index, ..Self::default() },
            Err(refusal) => Self { refusal: Some(refusal.into()), ..Self::default() },
        }
    }
}

impl ledger::Appended {
    /// The index, or why there is none.
    pub fn result(&self) -> Result<u64> {
        self.refusal.clone().map_or(Ok(self.index), |refusal| Err(refusal.into()))
    }
}

impl From<&Window> for scoring::Window {
    fn from(window: &Window) -> Self {
        fn filter(only: &BTreeSet<impl Display>) -> scoring::Filter {
            scoring::Filter { only: only.iter().map(ToString::to_string).collect() }
        }
        Self {
            millis: window.span.millis(),
            issuers: window.issuers.as_ref().map(filter),
            categories: window.categories.as_ref().map(filter),
            without_waiting: window.without_waiting,
        }
    }
}

impl TryFrom<scoring::Window> for Window {
    type Error = Refusal;

    fn try_from(window: scoring::Window) -> Result<Self> {
        fn only<T: FromStr<Err = Refusal> + Ord>(
            name: &str,
            filter: Option<scoring::Filter>,
        ) -> Result<Option<BTreeSet<T>>> {
            filter.map(|filter| filter.only.iter().map(|member| field(name, member)).collect()).transpose()
        }
        let span = if window.millis == 0 { DEFAULT_WINDOW } else { Duration::from_millis(window.millis) };
        require!(
            (Duration::seconds(1)..=MAX_WINDOW).contains(&span),
            ArgumentInvalid,
            "the window is {span}; it must be from 1s to 24h"
        );
        Ok(Self {
            span,
            issuers: only("issuers", window.issuers)?,
            categories: only("categories", window.categories)?,
            without_waiting: window.without_waiting,
        })
    }
}

impl From<TrustFacts> for scoring::TrustFacts {
    fn from(TrustFacts { score, receipts, issuers, lowest }: TrustFacts) -> Self {
        Self { score: score.into(), receipts, issuers, lowest: lowest.into() }
    }
}

impl From<scoring::TrustFacts> for TrustFacts {
    fn from(scoring::TrustFacts { score, receipts, issuers, lowest }: scoring::TrustFacts) -> Self {
        Self { score: Score::nearest(score), receipts, issuers, lowest: Score::nearest(lowest) }
    }
}

impl From<Measured> for scoring::Measured {
    fn from(measured: Measured) -> Self {
        let reputation = measured.reputation.into_iter().map(|(category, score)| scoring::CategoryScore {
            category: category.to_string(),
            score: score.map(f64::from),
        });
        Self { reputation: reputation.collect(), trust: measured.trust.map(Into::into) }
    }
}

impl TryFrom<scoring::Measured> for Measured {
    type Error = Refusal;

    fn try_from(measured: scoring::Measured) -> Result<Self> {
        let reputation =
            measured.reputation.iter().map(|it| Ok((it.category.parse()?, it.score.map(Score::nearest))));
        Ok(Self { reputation: reputation.collect::<Result<_>>()?, trust: measured.trust.map(Into::into) })
    }
}
