//! Requests that are still arriving.

use futures::stream::{self, FuturesUnordered};
use trustmesh_protocol::limits::{DISCLOSURE_BYTES, DISCLOSURE_RECEIPTS};

use super::*;

/// Each RPC that takes a package, and the number of its field.
const JOIN: (&str, u8) = ("/trustmesh.gateway.v1.GatewayService/Join", 2);
const VERIFY: (&str, u8) = ("/trustmesh.disclosure.v1.DisclosureService/VerifyDisclosure", 1);
const INSPECT: (&str, u8) = ("/trustmesh.disclosure.v1.DisclosureService/VerifyDocument", 1);
const MIB: usize = 1 << 20;

struct Sender {
    channel: Channel,
    token: String,
}

impl Sender {
    async fn at(mesh: &Mesh, address: Ipv4Addr) -> Self {
        let channel = connect_from(mesh, address).await.unwrap();
        Self { channel, token: mesh.stranger().token(mesh.admin.mesh()).await.unwrap() }
    }

    /// Announces a package of `stated` bytes and sends its `start`. If that is not all, the rest never comes.
    async fn offer(&self, (rpc, field): (&str, u8), stated: usize, start: &Bytes) -> Result<(), Status> {
        let mut head = vec![(field << 3) | 2];
        prost::encode_length_delimiter(stated, &mut head).unwrap();
        let head = [&[0][..], &((head.len() + stated) as u32).to_be_bytes(), &head].concat();
        let silence = stream::pending().take(usize::from(start.len() < stated));
        send(&self.channel, rpc, &self.token, stream::iter([head.into(), start.clone()]).chain(silence)).await
    }
}

#[track_caller]
fn assert_refused(answer: Result<(), Status>, reason: Reason, words: &str) {
    let refusal = status::refusal(&answer.unwrap_err());
    assert!(refusal.reason == reason && refusal.message.contains(words), "{refusal}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_package_past_a_limit_is_refused_before_it_has_been_sent() {
    let mesh = Mesh::start().await;
    let sender = Sender::at(&mesh, Ipv4Addr::LOCALHOST).await;
    for rpc in [JOIN, VERIFY, INSPECT] {
        for stated in [DISCLOSURE_BYTES + 1, 100 * MIB] {
            let answer = sender.offer(rpc, stated, &Bytes::new()).await;
            assert_refused(answer, Reason::LimitExceeded, &format!("{stated} is past the limit of 33554432"));
        }
        for list in ["receipts", "proofs"] {
            let start =
                format!(r#"{{"audience":"a","{list}":[{}"#, r#"{"a":[1,2]},"#.repeat(DISCLOSURE_RECEIPTS));
            let answer = sender.offer(rpc, 20 * MIB, &start.into()).await;
            let words = format!("{list} in a disclosure: there are more than the limit of 10000");
            assert_refused(answer, Reason::LimitExceeded, &words);
        }
    }
    // Nobody can make the gateway hold a package without logging in.
    let answer =
        sender.offer(("/trustmesh.gateway.v1.GatewayService/Login", 1), 5 * MIB, &Bytes::new()).await;
    assert_refused(answer, Reason::LimitExceeded, "past the limit of 4194304");
    // At the limit it gets as far as the handler, which misses the world's name.
    let answer = sender.offer(JOIN, DISCLOSURE_BYTES, &vec![b' '; DISCLOSURE_BYTES].into()).await;
    assert_refused(answer, Reason::ArgumentInvalid, "`world`");
}

#[tokio::test(flavor = "multi_thread")]
async fn slow_senders_fill_only_their_own_share_and_are_cut_off() {
    let mesh = Mesh::start().await;
    let slow = Sender::at(&mesh, Ipv4Addr::LOCALHOST).await;
    let other = Sender::at(&mesh, Ipv4Addr::new(127, 0, 0, 2)).await;
    let package = Bytes::from(vec![b' '; 30 * MIB]);
    let mut stalled: FuturesUnordered<_> =
        (0..4).map(|_| slow.offer(JOIN, DISCLOSURE_BYTES, &package)).collect();
    assert_shed(stalled.next().await.unwrap());

    // A small call from the same address is served, and a large one from another.
    mesh.issuer("craft").await;
    assert_refused(other.offer(JOIN, package.len(), &package).await, Reason::ArgumentInvalid, "`world`");

    let last = stalled.collect::<Vec<_>>().await.pop().unwrap();
    assert_refused(last, Reason::Unavailable, "stalled");
    assert_refused(slow.offer(JOIN, package.len(), &package).await, Reason::ArgumentInvalid, "`world`");
}
