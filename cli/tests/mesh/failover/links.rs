//! One channel, against servers that misbehave in one way each.

use std::{io, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use futures::FutureExt;
use h2::Reason;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tonic::{Code, Status};
use trustmesh_api::{DISCLOSURE_MESSAGE_BYTES, disclosure::VerifyDocumentRequest};
use trustmesh_link::{Affinity, Channel, Choice, Options, Tls};

use super::mock::{Mock, Mood};
use crate::harness::eventually;

/// Sends a message, which must come back whole.
async fn echo(channel: Channel, document: Bytes, affinity: Option<Affinity>) -> Result<(), Status> {
    let mut grpc = tonic::client::Grpc::new(channel).max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES);
    let (sent, path) =
        (VerifyDocumentRequest { document, ..Default::default() }, "/mock.Mock/Echo".parse().unwrap());
    let codec = tonic_prost::ProstCodec::<_, VerifyDocumentRequest>::default();
    let mut request = tonic::Request::new(sent.clone());
    affinity.map(|affinity| request.extensions_mut().insert(affinity));
    let echoed = grpc.unary(request, path, codec).await?.into_inner();
    assert!(echoed == sent);
    Ok(())
}

fn call(channel: &Channel) -> JoinHandle<Result<(), Status>> {
    tokio::spawn(echo(channel.clone(), "hello".into(), None))
}

async fn calls(channel: &Channel, count: usize) {
    for _ in 0..count {
        call(channel).await.unwrap().unwrap();
    }
}

/// A call that `mock` has read and not answered.
async fn held_call(channel: &Channel, mock: &Mock) -> JoinHandle<Result<(), Status>> {
    let before = mock.calls();
    mock.turn(Mood::Holds);
    let call = call(channel);
    eventually("the call arrives", async || (mock.calls() > before).then_some(())).await;
    call
}

async fn until_live(channel: &Channel, mocks: &[&Mock]) {
    let addresses: Vec<_> = mocks.iter().map(|mock| mock.address).collect();
    eventually("those replicas are live", async || (channel.live() == addresses).then_some(())).await;
}

/// Two replicas, of which the first gets every call while it is live.
async fn pair() -> (Channel, Mock, Mock) {
    let (first, second) = (Mock::start().await, Mock::start().await);
    let options = Options { choice: Choice::First, standing: true, ..Options::default() };
    let channel = Channel::new(&format!("{}, {}", first.url(), second.url()), options).unwrap();
    until_live(&channel, &[&first, &second]).await;
    (channel, first, second)
}

/// What a name resolves to; nothing for a failed lookup.
type Dns = Arc<Mutex<Vec<SocketAddr>>>;

fn by_name(choice: Choice, mocks: &[&Mock]) -> (Channel, Dns) {
    let dns = Dns::new(Mutex::new(mocks.iter().map(|mock| mock.address).collect()));
    let records = dns.clone();
    let resolver = Arc::new(move |_, _| {
        let found = Some(records.lock().clone()).filter(|found| !found.is_empty());
        std::future::ready(found.ok_or_else(|| io::Error::other("no such name"))).boxed()
    });
    let options = Options { choice, standing: true, resolver, ..Options::default() };
    (Channel::new("http://service.test", options).unwrap(), dns)
}

#[tokio::test]
async fn calls_spread_over_the_addresses_of_a_name_or_all_go_to_the_lowest() {
    let mut mocks = [Mock::start().await, Mock::start().await];
    mocks.sort_by_key(|mock| mock.address);
    let [low, high] = &mocks;
    for (choice, expected) in [(Choice::Spread, (5, 5)), (Choice::First, (15, 5))] {
        let (channel, _) = by_name(choice, &[high, low]);
        until_live(&channel, &[low, high]).await;
        calls(&channel, 10).await;
        assert_eq!((low.calls(), high.calls()), expected);
    }
}

#[tokio::test]
async fn calls_about_one_agent_meet_at_one_replica_whoever_makes_them() {
    let mut mocks = [Mock::start().await, Mock::start().await];
    mocks.sort_by_key(|mock| mock.address);
    let [low, high] = &mocks;
    let callers = [by_name(Choice::Spread, &[low, high]).0, by_name(Choice::Spread, &[high, low]).0];
    for caller in &callers {
        until_live(caller, &[low, high]).await;
    }
    for agent in 0..20 {
        for caller in callers.iter().cycle().take(4) {
            echo(caller.clone(), Bytes::new(), Some(Affinity::of(&agent.to_string()))).await.unwrap();
        }
        assert_eq!(low.calls() % 4, 0);
    }
    assert!(low.calls() > 0 && high.calls() > 0);
}

#[tokio::test]
async fn a_replica_is_found_at_its_new_address_and_kept_while_dns_is_down() {
    let (old, new, newer) = (Mock::start().await, Mock::start().await, Mock::start().await);
    let (channel, dns) = by_name(Choice::Spread, &[&old]);
    let unfinished = held_call(&channel, &old).await;
    *dns.lock() = vec![new.address];
    until_live(&channel, &[&new]).await;
    old.turn(Mood::Answers);
    unfinished.await.unwrap().unwrap();

    // With no replica left, the very next call looks the name up.
    drop(new);
    until_live(&channel, &[]).await;
    let refused = call(&channel).await.unwrap().unwrap_err();
    assert!(refused.code() == Code::Unavailable && refused.message().contains("cannot connect"), "{refused}");
    *dns.lock() = vec![newer.address];
    calls(&channel, 1).await;

    newer.turn(Mood::Drains);
    until_live(&channel, &[]).await;
    dns.lock().clear();
    newer.turn(Mood::Answers);
    calls(&channel, 1).await;
    assert_eq!((old.calls(), newer.calls()), (1, 2));
}

#[tokio::test]
async fn a_refused_call_goes_elsewhere_whole_even_past_4_mib() {
    let (channel, first, second) = pair().await;
    first.turn(Mood::Resets(Reason::REFUSED_STREAM));
    echo(channel, (0..6 << 20).map(|at: u32| (at % 251) as u8).collect(), None).await.unwrap();
    assert_eq!((first.calls() > 0, second.calls()), (true, 1));
}

#[tokio::test]
async fn a_draining_replica_finishes_its_calls_and_gets_no_more() {
    let (channel, first, second) = pair().await;
    let unfinished = held_call(&channel, &first).await;
    let racing: Vec<_> = (0..50).map(|_| call(&channel)).collect();
    first.turn(Mood::Drains);
    for call in racing.into_iter().chain([unfinished]) {
        call.await.unwrap().unwrap();
    }
    calls(&channel, 10).await;
    assert!(second.calls() >= 10);
    assert_eq!(first.calls() + second.calls(), 61);
}

#[tokio::test]
async fn a_call_that_may_have_run_is_never_sent_again() {
    let (channel, first, second) = pair().await;
    first.turn(Mood::Resets(Reason::INTERNAL_ERROR));
    assert_eq!(call(&channel).await.unwrap().unwrap_err().code(), Code::Unavailable);
    let cut = held_call(&channel, &first).await;
    drop(first);
    assert_eq!(cut.await.unwrap().unwrap_err().code(), Code::Unavailable);
    assert_eq!(second.calls(), 0);
    calls(&channel, 1).await;
}

#[tokio::test]
async fn a_frozen_replica_is_left_and_used_again_once_it_thaws() {
    let (channel, first, second) = pair().await;
    let cut = held_call(&channel, &first).await;
    first.turn(Mood::Frozen);
    assert_eq!(cut.await.unwrap().unwrap_err().message(), format!("{} has stopped answering", first.address));
    calls(&channel, 3).await;
    first.turn(Mood::Answers);
    until_live(&channel, &[&first, &second]).await;
    calls(&channel, 1).await;
    assert_eq!((first.calls(), second.calls()), (2, 3));
}

#[tokio::test]
async fn a_service_leaves_a_frozen_replica_before_any_call_meets_it() {
    let (first, second) = (Mock::start().await, Mock::start().await);
    let link = trustmesh_runtime::Link::new(&format!("{},{}", first.url(), second.url()), None).unwrap();
    let until_first_is = async |mock: &Mock| {
        eventually("it is the first choice", async || (link.first() == Some(mock.address)).then_some(()))
            .await;
    };
    until_first_is(&first).await;
    first.turn(Mood::Frozen);
    until_first_is(&second).await;
}

#[tokio::test]
async fn a_lone_replica_that_stalls_for_a_moment_fails_no_call() {
    let lone = Mock::start().await;
    let channel = Channel::new(&lone.url(), Options::default()).unwrap();
    let before = held_call(&channel, &lone).await;
    lone.turn(Mood::Frozen);
    until_live(&channel, &[]).await;
    let during = call(&channel);
    lone.turn(Mood::Answers);
    before.await.unwrap().unwrap();
    during.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_peer_that_vanishes_without_closing_is_noticed_and_dialled_again() {
    let lone = Mock::start().await;
    let channel = Channel::new(&lone.url(), Options::default()).unwrap();
    let cut = held_call(&channel, &lone).await;
    lone.turn(Mood::Replaced);
    assert!(cut.await.unwrap().unwrap_err().message().contains("has stopped answering"));
    calls(&channel, 1).await;
}

#[tokio::test]
async fn a_server_that_objects_to_pings_is_spared_them() {
    let strict = Mock::start().await;
    let spared = Channel::new(&strict.url(), Options::default()).unwrap();
    let cut = held_call(&spared, &strict).await;
    strict.turn(Mood::Objects);
    cut.await.unwrap().unwrap_err();
    until_live(&spared, &[]).await;

    // A channel that still pings gives a frozen server up, in a time in which this one must not even suspect it.
    let (pinging, first, _second) = pair().await;
    let (unfinished, cut) = (held_call(&spared, &strict).await, held_call(&pinging, &first).await);
    [&strict, &first].iter().for_each(|mock| mock.turn(Mood::Frozen));
    cut.await.unwrap().unwrap_err();
    assert_eq!(spared.live(), [strict.address]);
    strict.turn(Mood::Answers);
    unfinished.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_url_that_cannot_be_dialled_is_refused_with_the_cause() {
    let tls =
        Tls::trusting(Some(rcgen::generate_simple_self_signed([]).unwrap().cert.pem().as_bytes())).unwrap();
    let refusal = |urls| {
        format!(
            "{:#}",
            Channel::new(urls, Options { tls: Some(tls.clone()), ..Options::default() }).unwrap_err()
        )
    };
    for (urls, cause) in [
        ("https://127.0.0.1:1,http://127.0.0.1:2", "\"http://127.0.0.1:2\" must start with https://"),
        ("127.0.0.1:1", "must start with https://"),
        ("https://127.0.0.1:1,", "\"\" is not a URL"),
        ("https://127.0.0.1:99999", "is not a number up to 65535"),
    ] {
        assert!(refusal(urls).contains(cause), "{}", refusal(urls));
    }
}
