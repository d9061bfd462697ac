//! The gRPC edge.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use trustmesh_api::{
    field, optional_field,
    scoring::{measure_service_server::MeasureService, scoring_service_server::ScoringService, *},
};
use trustmesh_protocol::{Did, Duration, Name, Refusal, Result, Score, Timestamp, Verified, limits, require};
use trustmesh_rules::{Scores, scores};
use trustmesh_runtime::{Answer, Caller, Clock, follower::Follower, rpcs};

pub struct Scoring {
    pub scores: Arc<Follower<Scores>>,
    pub clock: Clock,
}

rpcs! {
    ScoringService for Scoring {
        fn get_reputation(GetReputationRequest) -> GetReputationResponse;
        fn get_trust(GetTrustRequest) -> GetTrustResponse;
        fn list_trust(ListTrustRequest) -> ListTrustResponse;
    }
}

rpcs! {
    MeasureService for Scoring {
        fn measure(MeasureRequest) -> MeasureResponse;
    }
}

impl Scoring {
    async fn get_reputation(
        &self,
        caller: Caller,
        request: GetReputationRequest,
    ) -> Answer<GetReputationResponse> {
        let subject = field("subject", &request.subject)?;
        let category: Option<Name> = optional_field("category", &request.category)?;
        let bar = request
            .bar
            .map(Score::try_from)
            .transpose()
            .map_err(|refusal: Refusal| refusal.about("`bar`"))?;
        let read = self.scores.read(request.min_log_size, |scores, log_size| {
            require_reader(scores, caller, &subject)?;
            let now = self.clock.now();
            let categories =
                category.map_or_else(|| scores.categories(&subject), |category| [category].into());
            let reputations = categories
                .iter()
                .map(|it| describe(it, &scores.reputation(&subject, it, &[], now), bar, now));
            Ok(GetReputationResponse { reputations: reputations.collect(), log_size })
        });
        read.await
    }

    async fn get_trust(&self, caller: Caller, request: GetTrustRequest) -> Answer<GetTrustResponse> {
        let (subject, window) =
            (field("subject", &request.subject)?, request.window.unwrap_or_default().try_into()?);
        let read = self.scores.read(request.min_log_size, |scores, log_size| {
            require_reader(scores, caller, &subject)?;
            let trust = scores.trust(&subject, &window, self.clock.now());
            let facts = trust.as_ref().map(|trust| trust.facts());
            let parts = trust.iter().flat_map(|trust| &trust.parts).map(|(issuer, part)| IssuerPart {
                issuer: issuer.to_string(),
                receipts: part.receipts,
                weight: part.weight,
                score: part.score,
            });
            let label = facts.map_or("INSUFFICIENT_TRUST_DATA", |facts| facts.score.label()).to_owned();
            Ok(GetTrustResponse { trust: facts.map(Into::into), label, parts: parts.collect(), log_size })
        });
        read.await
    }

    async fn list_trust(&self, caller: Caller, request: ListTrustRequest) -> Answer<ListTrustResponse> {
        limits::at_most("`subjects`", request.subjects.len(), limits::BATCH_ITEMS)?;
        let subjects =
            request.subjects.iter().map(|it| field("subjects", it)).collect::<Result<BTreeSet<Did>>>()?;
        let window = request.window.unwrap_or_default().try_into()?;
        let read = self.scores.read(request.min_log_size, |scores, log_size| {
            subjects.iter().try_for_each(|subject| require_reader(scores, caller, subject))?;
            let now = self.clock.now();
            let measure = |it: &Did| Some((it.to_string(), scores.trust(it, &window, now)?.facts().into()));
            Ok(ListTrustResponse { trust: subjects.iter().filter_map(measure).collect(), log_size })
        });
        read.await
    }

    async fn measure(&self, _: Caller, request: MeasureRequest) -> Answer<MeasureResponse> {
        let questions = request.questions.into_iter().map(parse).collect::<Result<Vec<_>>>()?;
        let at = Timestamp::from_millis(request.at);
        let read = self.scores.read(request.min_log_size, |scores, log_size| {
            // A busy agent asks the same thing many times in one batch, and has the most evidence to weigh.
            let (mut answers, mut last_asked) = (Vec::<Measured>::new(), HashMap::new());
            for (nth, (subject, question, disclosed)) in questions.iter().enumerate() {
                let earlier = disclosed.is_empty().then(|| last_asked.insert(subject, nth)).flatten();
                answers.push(match earlier.filter(|earlier| questions[*earlier].1 == *question) {
                    Some(earlier) => answers[earlier].clone(),
                    None => scores.measure(subject, question, disclosed, at).into(),
                });
            }
            Ok(MeasureResponse { answers, log_size })
        });
        read.await
    }
}

/// Scores are for their subject, admins and auditors, and for issuers in good standing and the operators of such worlds.
fn require_reader(scores: &Scores, caller: Caller, subject: &Did) -> Result<()> {
    let (key, directory) = (caller.key()?, scores.directory());
    let issues = |key: &Did| {
        directory.issuer(key).is_some_and(|issuer| issuer.key == *key && issuer.revoked.is_none())
    };
    let operates = || directory.worlds_run_by(&key).any(|world| world.approved);
    let may = key == *subject
        || directory.reads_all(&key)
        || (!directory.is_suspended(&key) && (issues(&key) || operates()));
    require!(
        may,
        PermissionDenied,
        "scores are for their subject, issuers, worlds' operators, admins and auditors"
    );
    Ok(())
}

fn parse(question: Question) -> Result<(Did, scores::Question, Vec<scores::Disclosed>)> {
    let disclosed = question.disclosed.iter().map(|it| {
        let receipts = Verified::parse_all(&it.receipts).into_iter().collect::<Result<_>>()?;
        Ok(scores::Disclosed { issuer: Did::from_bytes(&it.issuer)?, stage: it.stage.parse()?, receipts })
    });
    let disclosed = disclosed.collect::<Result<_>>()?;
    let categories = question.categories.iter().map(|category| category.parse()).collect::<Result<_>>()?;
    let window = question.window.map(TryInto::try_into).transpose()?;
    Ok((Did::from_bytes(&question.subject)?, scores::Question { categories, window }, disclosed))
}

fn describe(
    category: &Name,
    reputation: &scores::Reputation,
    bar: Option<Score>,
    now: Timestamp,
) -> Reputation {
    let parts = reputation.parts.iter().map(|part| IssuerPart {
        issuer: part.issuer.to_string(),
        receipts: part.receipts,
        weight: part.weight,
        score: part.score,
    });
    let lapses = bar
        .and_then(|bar| reputation.days_until_below(bar))
        .map(|days| (now + Duration::days(days.into())).to_string());
    let (score, scores::LeftOut { voided, revoked, passed_over }) = (reputation.score(), reputation.left_out);
    Reputation {
        category: category.to_string(),
        score: score.map(f64::from),
        label: score.map_or("UNPROVEN", Score::label).to_owned(),
        parts: parts.collect(),
        voided,
        revoked,
        passed_over,
        lapses_at: lapses.unwrap_or_default(),
    }
}
