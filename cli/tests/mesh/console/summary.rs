//! The ledger's cheap answers are those that reading the whole log gives.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use trustmesh_api::ledger::*;
use trustmesh_protocol::{
    Duration, Key, Reason, Signed,
    documents::{Decision, Policy, ReceiptChange, ReceiptState, Revocation, Role, RoleChange},
};
use trustmesh_runtime::Service;
use trustmesh_sdk::{Client, new_id};

use super::fixtures::*;
use crate::harness::*;

async fn all_decisions(client: &Client) -> Vec<(u64, Signed<Decision>)> {
    let page =
        client.rpc().list_decisions(ListDecisionsRequest { page_size: 1000, ..Default::default() }).await;
    page.unwrap().decisions.iter().map(|it| (it.index, Signed::parse(&it.document).unwrap())).collect()
}

/// Follows `next` to the end, and gives the indexes oldest first.
async fn latest(client: &Client, mut request: ListLatestDecisionsRequest) -> Vec<u64> {
    let mut indexes = Vec::new();
    loop {
        let page = client.rpc().list_latest_decisions(request.clone()).await.unwrap();
        indexes.extend(page.decisions.iter().map(|it| it.index));
        request.before = page.next;
        if page.next.is_none() {
            return indexes.into_iter().rev().collect();
        }
    }
}

async fn check_counts(client: &Client) {
    let (mut totals, mut reasons) = ([0; 4], BTreeMap::new());
    for (index, it) in all_decisions(client).await {
        let shadow = it.only_in_shadow();
        totals[if shadow { 3 } else { it.verdict as usize }] += 1;
        if let Some(why) = &it.why {
            let (count, latest) =
                reasons.entry((it.world.to_string(), why.reason.to_string(), shadow)).or_insert((0, 0));
            (*count, *latest) = (*count + 1, index);
        }
    }
    for hourly in [false, true] {
        let counted = client
            .rpc()
            .count_decisions(CountDecisionsRequest { hourly, ..Default::default() })
            .await
            .unwrap();
        let sum = |of: fn(&Period) -> u64| counted.periods.iter().map(of).sum::<u64>();
        assert_eq!(
            [sum(|it| it.allowed), sum(|it| it.denied), sum(|it| it.pending), sum(|it| it.shadowed)],
            totals
        );
        assert!(counted.periods.len() == 60 && counted.reasons.is_sorted_by(|a, b| a.count >= b.count));
        let by_reason =
            counted.reasons.into_iter().map(|it| ((it.world, it.reason, it.shadow), (it.count, it.latest)));
        assert_eq!(by_reason.collect::<BTreeMap<_, _>>(), reasons);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_and_searches_agree_with_the_log_under_two_ledgers_and_after_an_upgrade() {
    let mut mesh = Mesh::start().await;
    let (shop, mut random) = (Shop::open(&mesh).await, StdRng::seed_from_u64(10));
    let second = replica(&mesh, Service::Ledger, |_| {}).await;
    let (agents, worlds) = ([&shop.steady, &shop.shaky], ["shop", "trial"]);
    for _ in 0..60 {
        let (agent, world) = (agents[random.random_range(0..2)], worlds[random.random_range(0..2)]);
        let action = ["buy", "refund", "nul\0"][random.random_range(0..3)];
        agent.grant(&new_id(), world, action, &json!({})).await.ok();
    }
    check_counts(&mesh.admin).await;
    check_counts(&shop.shop.client).await;
    drop(second);

    for reader in [&mesh.admin, &shop.shop.client, &shop.shaky, &shop.approver] {
        let readable = all_decisions(reader).await;
        for _ in 0..12 {
            let mut pick = |among: &[&str]| {
                among.get(random.random_range(0..2 * among.len())).map_or(String::new(), |it| it.to_string())
            };
            let request = ListLatestDecisionsRequest {
                agent: pick(&[&shop.steady.did().to_string(), &shop.shaky.did().to_string()]),
                world: pick(&worlds),
                verdict: pick(&["allow", "deny", "pending"]),
                reason: pick(&["ACTION_UNKNOWN", ""]),
                shadow: pick(&["true", "false", ""]).parse().ok(),
                page_size: 7,
                ..Default::default()
            };
            let matches = |it: &Decision| {
                let reason = it.why.as_ref().map_or("", |why| why.reason.as_str());
                let fields = [
                    (&request.agent, &*it.agent.to_string()),
                    (&request.world, &it.world),
                    (&request.verdict, it.verdict.as_str()),
                    (&request.reason, reason),
                ]
                .map(|(wanted, found)| wanted.is_empty() || wanted == found);
                fields == [true; 4]
                    && request.shadow.is_none_or(|shadow| it.why.is_some() && shadow == it.only_in_shadow())
            };
            let expected: Vec<_> =
                readable.iter().filter(|(_, it)| matches(it)).map(|(index, _)| *index).collect();
            assert_eq!(latest(reader, request.clone()).await, expected, "{request:?}");
        }
    }

    drop(mesh.take(Service::Ledger));
    let older_release = "SET search_path = ledger; DROP TABLE summarized, counts, stops, disputes;
        DELETE FROM _sqlx_migrations WHERE version = 4";
    sqlx::raw_sql(older_release).execute(&mut mesh.sql().await).await.unwrap();
    mesh.start_services(&[Service::Ledger]).await.unwrap();
    check_counts(&mesh.admin).await;
    let too_many = CountDecisionsRequest { periods: 169, ..Default::default() };
    assert_eq!(reason(mesh.admin.rpc().count_decisions(too_many).await), Reason::LimitExceeded);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_reader_pages_through_its_decisions_in_log_order_under_any_filter() {
    let mesh = Mesh::start().await;
    let (shop, operator) = (Shop::open(&mesh).await, mesh.stranger());
    // It is an admin only for long enough to approve its two worlds.
    let admin = |granted| RoleChange { key: operator.did(), role: Role::Admin, granted };
    mesh.admin.submit(admin(true)).await.unwrap();
    let host = async |slug: &str| {
        let policy = Policy::from_toml(format!("world = '{slug}'\nactions.buy.severity = 'low'").as_bytes());
        mesh.host(&operator, Counter, "trade".parse().unwrap(), policy.unwrap()).await.unwrap()
    };
    let _worlds = (host("east").await, host("west").await);
    mesh.admin.submit(admin(false)).await.unwrap();
    for agent in [&operator, &shop.steady] {
        for world in ["west", "shop", "east"] {
            agent.join(world).await.unwrap();
            for action in ["buy", "refund"] {
                agent.grant(&new_id(), world, action, &json!({})).await.ok();
            }
        }
    }
    let log = mesh.admin.rpc().list_entries(Default::default()).await.unwrap().entries;
    let log: Vec<_> =
        log.iter().filter_map(|it| Some((it.index, Signed::<Decision>::parse(&it.document).ok()?))).collect();

    let readers = [
        (&mesh.admin, &["shop", "trial", "east", "west"][..]),
        (&operator, &["east", "west"][..]),
        (&shop.steady, &[][..]),
    ];
    let agents = [String::new(), operator.did().to_string(), shop.steady.did().to_string()];
    for (reader, runs) in readers {
        for (agent, world) in agents.iter().flat_map(|it| ["", "shop", "east"].map(|world| (it, world))) {
            for verdict in ["", "allow", "deny", "pending"] {
                let matches = |it: &Decision| {
                    (it.agent == reader.did() || runs.iter().any(|ours| **ours == *it.world))
                        && (agent.is_empty() || *agent == it.agent.to_string())
                        && (world.is_empty() || *world == *it.world)
                        && (verdict.is_empty() || verdict == it.verdict.as_str())
                };
                let expected: Vec<_> =
                    log.iter().filter(|(_, it)| matches(it)).map(|(index, _)| *index).collect();
                let (agent, world, verdict) = (agent.clone(), world.to_owned(), verdict.to_owned());
                let mut request =
                    ListDecisionsRequest { agent, world, verdict, page_size: 3, ..Default::default() };
                let mut found = Vec::new();
                loop {
                    let page = reader.rpc().list_decisions(request.clone()).await.unwrap();
                    found.extend(page.decisions.iter().map(|it| it.index));
                    let Some(next) = page.next else { break };
                    assert_eq!(page.decisions.len(), 3, "a short page is not the last: {request:?}");
                    request.start = next;
                }
                assert_eq!(found, expected, "{request:?}");
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_stops_part_of_the_way_and_goes_on_without_missing_any() {
    let mesh = Mesh::start().await;
    let shop = Shop::open(&mesh).await;
    let (subject, mut last) = (shop.shaky.did(), 0);
    for _ in 0..10 {
        let receipts =
            (0..1000).map(|_| shop.issuer.sign(attestation(subject, "craft", 0.9)).unwrap().bytes().clone());
        let receipts: Vec<_> = receipts.collect();
        last = eventually("a batch is logged", async || {
            shop.issuer.append(receipts.clone()).await.ok()?.pop()?.ok()
        })
        .await;
    }
    let request = ListLatestDecisionsRequest { agent: subject.to_string(), ..Default::default() };
    let first = mesh.admin.rpc().list_latest_decisions(request.clone()).await.unwrap();
    assert!(first.decisions.is_empty() && first.next.is_some());
    let expected: Vec<_> = all_decisions(&shop.shaky).await.into_iter().map(|(index, _)| index).collect();
    assert_eq!(latest(&mesh.admin, request.clone()).await, expected);

    // Denials have a table of their own, and the latest decisions are found past any number of receipts.
    let denials = ListLatestDecisionsRequest { verdict: "deny".into(), ..request };
    for (request, count) in [(denials, 2), (ListLatestDecisionsRequest::default(), 8)] {
        let page = mesh.admin.rpc().list_latest_decisions(request).await.unwrap();
        assert_eq!((page.decisions.len(), page.next), (count, None));
    }
    let request =
        ListLatestReceiptsRequest { subject: subject.to_string(), page_size: 1, ..Default::default() };
    let page = mesh.admin.rpc().list_latest_receipts(request.clone()).await.unwrap();
    assert_eq!((page.receipts[0].entry.as_ref().unwrap().index, page.next), (last, Some(last)));
    let page = mesh.stranger().rpc().list_latest_receipts(request).await.unwrap();
    assert_eq!(
        (page.receipts.len(), page.next),
        (0, None),
        "a stranger learns where the agent's entries are"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn receipts_are_listed_to_their_subject_and_their_issuer_even_once_it_is_revoked() {
    let mesh = Mesh::start().await;
    let (revoked, other, agent) = (mesh.issuer("craft").await, mesh.issuer("craft").await, mesh.stranger());
    for issuer in [&revoked, &revoked, &other] {
        issuer.issue(attestation(agent.did(), "craft", 0.9)).await.unwrap();
    }
    mesh.admin.submit(Revocation { key: revoked.did(), since: 0 }).await.unwrap();
    let stranger = mesh.stranger();
    other.issue(attestation(stranger.did(), "craft", 0.9)).await.unwrap();

    for (reader, count) in [(&agent, 3), (&revoked, 2), (&other, 1), (&stranger, 0)] {
        let subject = agent.did().to_string();
        let oldest = ListReceiptsRequest { subject: subject.clone(), ..Default::default() };
        let latest = ListLatestReceiptsRequest { subject, ..Default::default() };
        assert_eq!(reader.rpc().list_receipts(oldest).await.unwrap().receipts.len(), count);
        assert_eq!(reader.rpc().list_latest_receipts(latest).await.unwrap().receipts.len(), count);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dispute_is_listed_until_it_is_settled_or_lapses_and_a_witness_shows_its_lag() {
    let mut mesh = Mesh::start().await;
    let (issuer, agent, mut receipts) = (mesh.issuer("craft").await, mesh.stranger(), Vec::new());
    let change = |receipt, state| ReceiptChange { receipt, subject: agent.did(), state, note: String::new() };
    for _ in 0..3 {
        let receipt = issuer.issue(attestation(agent.did(), "craft", 0.2)).await.unwrap();
        agent.submit(change(receipt, ReceiptState::Disputed)).await.unwrap();
        receipts.push(receipt);
    }
    let open = async |client: &Client| {
        let (mut open, mut next) = (Vec::new(), Some(0));
        while let Some(start) = next {
            let page = client
                .rpc()
                .list_disputes(ListDisputesRequest { start, page_size: 2, min_log_size: 0 })
                .await
                .unwrap();
            open.extend(page.disputes.into_iter().map(|it| it.receipt.unwrap().index));
            next = page.next;
        }
        open
    };
    assert_eq!((open(&agent).await, open(&issuer).await), (receipts.clone(), vec![]));
    mesh.admin.submit(change(receipts[0], ReceiptState::Finalized)).await.unwrap();
    issuer.submit(change(receipts[2], ReceiptState::Voided)).await.unwrap();
    assert_eq!(open(&mesh.admin).await, [receipts[1]]);

    let witness = mesh.stranger();
    mesh.admin.submit(RoleChange { key: witness.did(), role: Role::Witness, granted: true }).await.unwrap();
    let console = Console::of(&mesh, &mesh.admin, &[]);
    says(&console.page("").await, &["has not signed"]);
    mesh.cli(&witness, &["witness", "sign", "seen"]).ok();
    says(&console.page("").await, &["up to date"]);
    for _ in 0..2 {
        issuer.issue(attestation(Key::generate().did(), "craft", 0.9)).await.unwrap();
    }
    says(&console.page("").await, &[" 2 entries, "]);

    mesh.travel(Duration::days(7)).await;
    assert!(open(&mesh.admin).await.is_empty());
}
