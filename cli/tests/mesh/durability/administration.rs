//! Roles, issuers, peers and suspensions, by command.

use serde_json::json;
use trustmesh_protocol::{
    Key,
    Reason::*,
    documents::{Outcome, Receipt, ReceiptType, Role, RoleChange},
    note::VerifierKey,
    wallet::WalletKey,
};
use trustmesh_runtime::Service;

use super::fixtures::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_change_by_an_admin_takes_effect_at_once() {
    let mut mesh = Mesh::start().await;
    revocation_discounts_for_good(&mesh).await;
    suspension_covers_a_key_or_a_whole_wallet(&mesh).await;
    a_withdrawn_service_key_neither_issues_nor_voids(&mesh).await;
    admission_goes_on_under_a_new_key(&mut mesh).await;
    peers_come_and_go(&mesh);
    one_admin_always_remains(&mesh).await;
}

async fn revocation_discounts_for_good(mesh: &Mesh) {
    let (admin, issuer, subject) = (&mesh.admin, mesh.stranger(), Key::generate().did());
    let (approve, revoke) = (
        format!("issuer approve {} --category craft", issuer.did()),
        format!("issuer revoke {}", issuer.did()),
    );
    assert_eq!(refused(mesh, admin, &revoke), IssuerUnknown);
    assert_eq!(refused(mesh, &issuer, &approve), PermissionDenied);
    done(mesh, admin, &format!("{approve},trade --stage provisional"));
    let indexes = append(&issuer, &receipts(&issuer, subject, 5)).await;
    assert_eq!(evidence(mesh, subject).await, (5, 0, 0));

    assert_eq!(refused(mesh, admin, &format!("{revoke} --since 9999")), ArgumentInvalid);
    done(mesh, admin, &format!("{revoke} --since {}", indexes[2]));
    assert_eq!(evidence(mesh, subject).await, (2, 0, 3));
    assert_eq!(reason(issuer.issue(attestation(subject, "craft", 1.0)).await), IssuerUnknown);
    assert_eq!(refused(mesh, &issuer, &format!("receipt void {}", indexes[0])), PermissionDenied);
    let listed = json!({
        "key": issuer.did(), "categories": ["craft", "trade"], "stage": "provisional", "revokedSince": indexes[2],
    });
    assert!(done(mesh, admin, "issuer list")["issuers"].as_array().unwrap().contains(&listed));

    done(mesh, admin, &approve);
    issuer.issue(attestation(subject, "craft", 1.0)).await.unwrap();
    assert_eq!(reason(issuer.issue(attestation(subject, "trade", 1.0)).await), IssuerUnknown);
    assert_eq!(evidence(mesh, subject).await, (3, 0, 3));
    done(mesh, admin, &revoke);
    assert_eq!(evidence(mesh, subject).await, (0, 0, 6));
    assert_eq!(admin.reputation(&subject, "craft").await.unwrap().label, "UNPROVEN");
}

async fn suspension_covers_a_key_or_a_whole_wallet(mesh: &Mesh) {
    let _world = mesh.world("world = 'market'\n[actions.look]\nseverity = 'low'").await;
    let (admin, agent, sibling, wallet) =
        (&mesh.admin, mesh.issuer("craft").await, mesh.stranger(), WalletKey::generate());
    agent.bind_wallet(1, &wallet).await.unwrap();
    agent.join("market").await.unwrap();
    let look = async || {
        agent.rpc().get_checkpoint(Default::default()).await.unwrap();
        agent.act("market", "look", &json!({})).await.map(drop).map_err(|refusal| refusal.reason)
    };

    assert_eq!(refused(mesh, &sibling, &format!("suspend {}", agent.did())), PermissionDenied);
    done(mesh, admin, &format!("suspend {} --note leaked", agent.did()));
    assert_eq!(look().await, Err(Suspended));
    assert_eq!(reason(agent.issue(attestation(sibling.did(), "craft", 1.0)).await), Suspended);
    done(mesh, admin, &format!("suspend lift {}", agent.did()));
    assert_eq!(look().await, Ok(()));

    done(mesh, admin, &format!("suspend {}", wallet.wallet().to_string().to_lowercase()));
    assert_eq!(done(mesh, admin, "suspend list")["suspended"], json!([wallet.wallet()]));
    assert_eq!(look().await, Err(Suspended));
    assert_eq!(refused(mesh, admin, &format!("suspend lift {}", agent.did())), NotFound);
    sibling.bind_wallet(8453, &wallet).await.unwrap();
    assert_eq!(reason(sibling.join("market").await), Suspended);
    assert_eq!(reason(admin.bind_wallet(1, &wallet).await), StateConflict);
    done(mesh, admin, &format!("suspend lift eip155:10:{}", wallet.wallet()));
    assert_eq!(look().await, Ok(()));
}

async fn a_withdrawn_service_key_neither_issues_nor_voids(mesh: &Mesh) {
    let (service, category) = (mesh.stranger(), "execution".parse().unwrap());
    let receipt =
        Receipt::new(ReceiptType::Execution, Key::generate().did(), category, Outcome::Failure, 0.2);
    let receipt = Receipt { world: Some("market".parse().unwrap()), ..receipt };
    done(mesh, &mesh.admin, &format!("role grant service {}", service.did()));
    let index = service.issue(receipt.clone()).await.unwrap();
    done(mesh, &mesh.admin, &format!("role withdraw service {}", service.did()));
    assert_eq!(reason(service.issue(receipt).await), IssuerUnknown);
    assert_eq!(refused(mesh, &service, &format!("receipt void {index}")), PermissionDenied);
}

async fn admission_goes_on_under_a_new_key(mesh: &mut Mesh) {
    let (old, new) = (mesh.deployment.config(Service::Admission).unwrap().key().unwrap(), Key::generate());
    done(mesh, &mesh.admin, &format!("role grant service {}", new.did()));
    std::fs::write(mesh.deployment.path("admission/key.pem"), new.to_pem()).unwrap();
    restart(mesh, Service::Admission).await;
    done(mesh, &mesh.admin, &format!("role withdraw service {}", old.did()));
    let agent = mesh.stranger();
    patiently(|| agent.join("benchmark")).await;
    done(mesh, &mesh.admin, "audit");
}

fn peers_come_and_go(mesh: &Mesh) {
    let (admin, log_key) = (&mesh.admin, VerifierKey::new("other.example", Key::generate().did()).unwrap());
    std::fs::write(mesh.deployment.path("other.vkey"), format!("{log_key}\r\n")).unwrap();
    assert_eq!(refused(mesh, admin, "peer add log.vkey"), StateConflict);
    done(mesh, admin, "peer add other.vkey --stage established");
    let peers = json!([{ "origin": "other.example", "logKey": log_key, "stage": "established" }]);
    assert_eq!(done(mesh, admin, "peer list")["peers"], peers);
    done(mesh, admin, "peer remove other.example");
    assert_eq!(refused(mesh, admin, "peer remove other.example"), NotFound);
}

async fn one_admin_always_remains(mesh: &Mesh) {
    let (old, new) = (&mesh.admin, mesh.stranger());
    let (withdraw_old, grant_new) =
        (format!("role withdraw admin {}", old.did()), format!("role grant admin {}", new.did()));
    assert_eq!(refused(mesh, old, &withdraw_old), StateConflict);
    assert_eq!(refused(mesh, old, &format!("suspend {}", old.did())), StateConflict);
    assert_eq!(refused(mesh, old, &format!("role withdraw admin {}", new.did())), NotFound);
    assert_eq!(refused(mesh, &new, &grant_new), PermissionDenied);

    done(mesh, old, &grant_new);
    done(mesh, old, &format!("suspend {}", new.did()));
    assert_eq!(refused(mesh, old, &withdraw_old), StateConflict);
    done(mesh, old, &format!("suspend lift {}", new.did()));
    let withdraw = |key| RoleChange { key, role: Role::Admin, granted: false };
    let (kept, ousted) = match tokio::join!(old.submit(withdraw(new.did())), new.submit(withdraw(old.did())))
    {
        (Ok(_), Err(_)) => (old, &new),
        (Err(_), Ok(_)) => (&new, old),
        both => panic!("two admins withdrew each other: {both:?}"),
    };
    let roles = done(mesh, kept, "role list");
    let admins: Vec<_> =
        roles["roles"].as_array().unwrap().iter().filter(|it| it["role"] == "admin").collect();
    assert_eq!(admins, [&json!({ "role": "admin", "key": kept.did() })]);
    assert_eq!(refused(mesh, ousted, "role list"), PermissionDenied);
}
