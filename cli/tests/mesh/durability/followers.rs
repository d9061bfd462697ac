//! Snapshots and the rollback guards. `TRUSTMESH_SNAPSHOT_ROUNDS` and `TRUSTMESH_SNAPSHOT_SEED` choose the long form.

use std::{fs, path::PathBuf};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use trustmesh_api::{
    registry::GetDirectoryResponse,
    scoring::{
        MeasureRequest, MeasureResponse, Question, Window, measure_service_client::MeasureServiceClient,
    },
};
use trustmesh_protocol::{
    Did, Duration, Key, Timestamp,
    documents::{IssuerApproval, Receipt, ReceiptChange, ReceiptState, Revocation, Stage, Suspension},
    merkle,
};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use super::fixtures::*;
use crate::harness::*;

const FOLLOWERS: [Service; 2] = [Service::Registry, Service::ReputationScoring];
const CATEGORIES: [&str; 2] = ["craft", "benchmark"];

/// A random history, in which later entries void and revoke what an earlier snapshot holds.
struct History {
    random: StdRng,
    issuers: [Client; 3],
    subjects: [Did; 3],
    receipts: Vec<(u64, Did)>,
}

impl History {
    async fn approve(&mut self, admin: &Client, key: Did) {
        let stage = [Stage::New, Stage::Provisional, Stage::Established][self.random.random_range(0..3usize)];
        let categories = CATEGORIES.map(|name| name.parse().unwrap()).into();
        admin.submit(IssuerApproval { key, categories, stage }).await.unwrap();
    }

    async fn extend(&mut self, admin: &Client, steps: usize) {
        for _ in 0..steps {
            let random = &mut self.random;
            let issuer = self.issuers[random.random_range(0..3usize)].clone();
            let (key, subject) = (issuer.did(), self.subjects[random.random_range(0..3usize)]);
            match random.random_range(0..16) {
                0 => {
                    let since = admin.log_size().saturating_sub(random.random_range(0..60));
                    admin.submit(Revocation { key, since }).await.unwrap();
                    self.approve(admin, key).await;
                }
                1 => {
                    let (key, suspended) = (Some(subject), random.random());
                    admin
                        .submit(Suspension { key, wallet: None, suspended, note: String::new() })
                        .await
                        .unwrap();
                }
                2 | 3 if !self.receipts.is_empty() => {
                    let (receipt, subject) =
                        self.receipts.swap_remove(random.random_range(0..self.receipts.len()));
                    let change =
                        ReceiptChange { receipt, subject, state: ReceiptState::Voided, note: String::new() };
                    admin.submit(change).await.unwrap();
                }
                _ => {
                    let receipt = Receipt {
                        observations: Some(random.random_range(1..20)),
                        value: random.random_bool(0.5).then(|| random.random_range(0.0..5000.0)),
                        expires_at: random.random_bool(0.2).then(|| admin.now() + Duration::hours(2)),
                        ..attestation(
                            subject,
                            CATEGORIES[usize::from(random.random_bool(0.2))],
                            random.random(),
                        )
                    };
                    self.receipts.push((issuer.issue(receipt).await.unwrap(), subject));
                }
            }
        }
    }

    /// What the followers say, with the time held still.
    async fn answers(
        &self,
        mesh: &Mesh,
        now: Timestamp,
    ) -> (Vec<MeasureResponse>, Vec<(u32, u32, u32)>, GetDirectoryResponse) {
        let questions = self.subjects.map(|subject| Question {
            subject: subject.as_bytes().to_vec().into(),
            categories: CATEGORIES.map(str::to_owned).into(),
            window: Some(Window { millis: Duration::hours(24).millis(), ..Default::default() }),
            ..Default::default()
        });
        let scoring = MeasureServiceClient::new(dial(mesh, Service::Admission, Service::ReputationScoring));
        let (mut measured, mut counts) = (Vec::new(), Vec::new());
        for later in [0, 3, 2000].map(Duration::hours) {
            let (at, min_log_size) = ((now + later).millis(), mesh.admin.log_size());
            let request = MeasureRequest { questions: questions.to_vec(), at, min_log_size };
            let measure = || async {
                scoring
                    .clone()
                    .measure(request.clone())
                    .await
                    .map_err(|it| trustmesh_api::status::refusal(&it))
            };
            measured.push(patiently(measure).await.into_inner());
        }
        for subject in self.subjects {
            counts.push(evidence(mesh, subject).await);
        }
        (measured, counts, mesh.admin.rpc().get_directory(Default::default()).await.unwrap())
    }
}

fn snapshot(mesh: &Mesh, follower: Service) -> PathBuf {
    mesh.deployment.path(follower.name()).join("state/snapshot")
}

/// Restarts the followers, with something done to each one's snapshot in between.
async fn restart_with(mesh: &mut Mesh, mut change: impl FnMut(usize, PathBuf)) {
    for (at, follower) in FOLLOWERS.into_iter().enumerate() {
        drop(mesh.take(follower));
        change(at, snapshot(mesh, follower));
    }
    mesh.start_services(&FOLLOWERS).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_answers_the_same_from_a_snapshot_as_from_the_first_entry() {
    let mut mesh = Mesh::start().await;
    let (admin, rounds) = (mesh.admin.clone(), sized("TRUSTMESH_SNAPSHOT_ROUNDS", 3));
    let mut history = History {
        random: StdRng::seed_from_u64(sized("TRUSTMESH_SNAPSHOT_SEED", 1)),
        issuers: std::array::from_fn(|_| mesh.stranger()),
        subjects: std::array::from_fn(|_| Key::generate().did()),
        receipts: Vec::new(),
    };
    for key in history.issuers.each_ref().map(Client::did) {
        history.approve(&admin, key).await;
    }
    for round in 0..rounds {
        history.extend(&admin, 30).await;
        history.answers(&mesh, admin.now()).await;
        let mut earlier = Vec::new();
        restart_with(&mut mesh, |_, path| earlier.push(fs::read(path).unwrap())).await;
        history.extend(&admin, 30).await;
        let now = admin.now();
        restart_with(&mut mesh, |at, path| fs::write(path, &earlier[at]).unwrap()).await;
        let resumed = history.answers(&mesh, now).await;
        assert!(resumed.0[0].answers.iter().any(|answer| answer.trust.is_some()));

        restart_with(&mut mesh, |at, path| {
            let (mut file, place) = (earlier[at].clone(), history.random.random_range(0..earlier[at].len()));
            match round % 3 {
                0 => file[place] ^= 1,
                1 => file.truncate(place),
                _ => return fs::remove_file(path).unwrap(),
            }
            fs::write(path, file).unwrap();
        })
        .await;
        assert_eq!(history.answers(&mesh, now).await, resumed, "round {round}");
    }
    for follower in FOLLOWERS {
        let log = fs::read_to_string(mesh.deployment.path(format!("logs/{follower}.log"))).unwrap();
        let passed_over = log.matches("the snapshot cannot be used").count() as u64;
        assert_eq!(
            passed_over,
            rounds - rounds / 3,
            "only the damaged snapshots of {follower} are passed over"
        );
    }
}

async fn refusal_to_start(mesh: &mut Mesh, service: Service) -> String {
    let error = format!("{:#}", mesh.start_services(&[service]).await.unwrap_err());
    error.lines().last().unwrap().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_carries_on_over_a_log_that_was_cut_short_or_forked() {
    let mut mesh = Mesh::start().await;
    let (issuer, subject) = (mesh.issuer("craft").await, Key::generate().did());
    let kept: merkle::Tree =
        whole_log(&mesh).await.iter().map(|entry| merkle::leaf_hash(&entry.document)).collect();
    append(&issuer, &receipts(&issuer, subject, 3)).await;
    assert_eq!(evidence(&mesh, subject).await, (3, 0, 0));
    mesh.admin.rpc().get_directory(Default::default()).await.unwrap();
    let mut running = mesh.take(Service::Registry).unwrap();
    mesh.stop_services();

    // A ledger that has lost its file keeps a checkpoint again before it signs one, with nothing appended.
    let checkpoint = mesh.deployment.path("ledger/state/checkpoint");
    fs::remove_file(&checkpoint).unwrap();
    mesh.start_services(&[Service::Ledger]).await.unwrap();
    mesh.stop_services();
    let cut = "WITH cut AS (DELETE FROM ledger.entries WHERE index >= $1) UPDATE ledger.head SET size = $1, root = $2";
    sqlx::query(cut)
        .bind(kept.size() as i64)
        .bind(kept.root().0)
        .execute(&mut mesh.sql().await)
        .await
        .unwrap();
    assert!(refusal_to_start(&mut mesh, Service::Ledger).await.contains("Postgres has lost entries"));

    fs::remove_file(&checkpoint).unwrap();
    mesh.start_services(&[Service::Ledger, Service::Gateway]).await.unwrap();
    let stopped = eventually("the running follower stops", async || running.check().err()).await;
    assert!(stopped.to_string().contains("Restore the log to what it was"), "{stopped}");
    let (follower, path) = (Service::ReputationScoring, snapshot(&mesh, Service::ReputationScoring));
    let said = refusal_to_start(&mut mesh, follower).await;
    assert!(said.contains("but it has been seen with") && said.contains(path.to_str().unwrap()), "{said}");
    append(&issuer, &receipts(&issuer, subject, 5)).await;
    let said = refusal_to_start(&mut mesh, follower).await;
    assert!(said.contains(&format!("the log's root at size {}", kept.size() + 3)), "{said}");

    fs::remove_file(path).unwrap();
    mesh.start_services(&[follower]).await.unwrap();
    assert_eq!(evidence(&mesh, subject).await, (5, 0, 0));
}
