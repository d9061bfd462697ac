//! Running services, whose certificate files change.

use std::{fs, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use trustmesh_link::tls::{builder, certificates};
use trustmesh_runtime::{
    Link,
    Service::{self, *},
    tls::{self, CA, CERTIFICATE, PRIVATE_KEY},
};

use super::fleet::Load;
use crate::harness::*;

/// The certificate that a new connection is shown.
async fn shown(address: SocketAddr, name: &str, client: &tls::Client) -> CertificateDer<'static> {
    let connector = tokio_rustls::TlsConnector::from((client.config)());
    let connecting =
        connector.connect(name.to_owned().try_into().unwrap(), TcpStream::connect(address).await.unwrap());
    connecting.await.unwrap().get_ref().1.peer_certificates().unwrap()[0].clone()
}

async fn shown_by(mesh: &Mesh, service: Service) -> CertificateDer<'static> {
    let client = tls::inner_client(&mesh.deployment.path("gateway"), service).unwrap();
    shown(mesh.deployment.config(service).unwrap().listen, service.name(), &client).await
}

fn on_disk(mesh: &Mesh, service: Service) -> CertificateDer<'static> {
    certificates(&fs::read(mesh.deployment.path(service.name()).join(CERTIFICATE)).unwrap())
        .unwrap()
        .remove(0)
}

/// A self-signed certificate for one name, and its key.
fn own_making(name: &str, last_year: i32) -> [String; 2] {
    let (mut params, key) =
        (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
    params.not_after = date_time_ymd(last_year, 1, 1);
    [params.self_signed(&key).unwrap().pem(), key.serialize_pem()]
}

fn install(folder: &Path, names: [&str; 2], contents: &[String; 2]) {
    names.iter().zip(contents).for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_are_renewed_under_calls_and_even_the_authority_is_replaced_with_no_restart() {
    let mut mesh = Mesh::start().await;
    let mut load = Load::start(&mesh, &mesh.deployment.client_options().unwrap().url, Duration::ZERO).await;
    for _ in 0..2 {
        let before = Service::ALL.map(|service| on_disk(&mesh, service));
        mesh.cli(&mesh.admin, &["renew", ".", "--force"]).ok();
        for (service, old) in Service::ALL.into_iter().zip(before) {
            let shown = shown_by(&mesh, service).await;
            assert!(shown != old && shown == on_disk(&mesh, service), "{service}");
        }
        load.goes_on("renewal").await;
    }
    load.finish().await;

    // The gateway can reach the new verifier only if it has taken up the other authority's files as a client.
    let other = tempfile::tempdir().unwrap();
    run(std::process::Command::new(PROGRAM).arg("init").arg(other.path())).ok();
    for service in [Gateway, DisclosureVerifier] {
        for file in [CA, CERTIFICATE, PRIVATE_KEY].map(|name| Path::new(service.name()).join(name)) {
            fs::copy(other.path().join(&file), mesh.deployment.path(&file)).unwrap();
        }
    }
    drop(mesh.take(DisclosureVerifier));
    mesh.start_services(&[DisclosureVerifier]).await.unwrap();
    let document = mesh.admin.sign(attestation(mesh.stranger().did(), "craft", 1.0)).unwrap().bytes().clone();
    let request = trustmesh_api::disclosure::VerifyDocumentRequest { document, ..Default::default() };
    mesh.admin.rpc().verify_document(request).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_files_leave_the_last_good_pair_and_only_the_right_certificate_opens_a_connection() {
    const OPERATORS: [&str; 2] = ["public.pem", "public.key"];
    let mut mesh = Mesh::start().await;
    let (ledger, gateway) = (mesh.deployment.path("ledger"), mesh.deployment.path("gateway"));
    let pair_in =
        |folder: &Path| [CERTIFICATE, PRIVATE_KEY].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    let ([certificate, key], good) = (pair_in(&ledger), on_disk(&mesh, Ledger));
    let bad = [
        ([certificate.clone(), KeyPair::generate().unwrap().serialize_pem()], "does not hold the key of"),
        ([certificate[..200].to_owned(), key.clone()], "does not hold whole certificates"),
        ([certificate.clone(), String::new()], "holds no private key"),
        (own_making("ledger", 2001), "is valid only from"),
        (own_making("ledger", 4000), "is not from an authority in ca.pem"),
        (pair_in(&gateway), "is now another service's"),
    ];
    for (files, complaint) in bad {
        install(&ledger, [CERTIFICATE, PRIVATE_KEY], &files);
        assert_eq!(shown_by(&mesh, Ledger).await, good, "{complaint}");
        let log = || fs::read_to_string(mesh.deployment.path("logs/ledger.log")).unwrap();
        eventually(complaint, async || log().contains(complaint).then_some(())).await;
    }
    // It starts from files that a renewal has left halfway, and that an editor has been at.
    let two_keys = KeyPair::generate().unwrap().serialize_pem() + &key;
    let edited = [certificate, two_keys].map(|text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    install(&ledger, [CERTIFICATE, PRIVATE_KEY], &edited);
    drop(mesh.take(Ledger));
    mesh.start_services(&[Ledger]).await.unwrap();
    only_the_mesh_is_let_in(&mesh).await;

    install(&gateway, OPERATORS, &own_making("mesh.example", 4000));
    let settings =
        ["certificate", "private_key"].map(str::to_owned).into_iter().zip(OPERATORS.map(Into::into));
    mesh.deployment.configure(Gateway, |config| config.settings.extend(settings)).unwrap();
    drop(mesh.take(Gateway));
    mesh.start_services(&[Gateway]).await.unwrap();
    let (renewed, address) =
        (own_making("mesh.example", 4000), mesh.deployment.config(Gateway).unwrap().listen);
    install(&gateway, OPERATORS, &renewed);
    shown(address, "mesh.example", &tls::Client::trusting(Some(renewed[0].as_bytes())).unwrap()).await;
    assert_eq!(shown_by(&mesh, Gateway).await, on_disk(&mesh, Gateway));
}

/// Every service may ask for the ledger's health, so only TLS stands in the way of these.
async fn only_the_mesh_is_let_in(mesh: &Mesh) {
    let (address, gateway) =
        (mesh.deployment.config(Ledger).unwrap().listen, mesh.deployment.path("gateway"));
    let check = async |tls: Option<tls::Client>| {
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let answer =
            HealthClient::new(Link::new(&url, tls).unwrap()).check(HealthCheckRequest::default()).await;
        answer.map(drop).map_err(|refused| refused.message().to_owned())
    };
    check(Some(tls::inner_client(&gateway, Ledger).unwrap())).await.unwrap();

    let [certificate, key] = own_making("gateway", 4000);
    let key = trustmesh_link::tls::sections(key.as_bytes()).unwrap().remove(0);
    let trusting = builder(certificates(&fs::read(gateway.join(CA)).unwrap()).unwrap()).unwrap();
    let config =
        Arc::new(trusting.with_client_auth_cert(certificates(certificate.as_bytes()).unwrap(), key).unwrap());
    let self_made = tls::Client { config: Arc::new(move || config.clone()), name: Some("ledger") };
    let anonymous = tls::Client { name: Some("ledger"), ..tls::authority(&gateway).unwrap() };
    for caller in [None, Some(anonymous), Some(self_made)] {
        assert!(check(caller).await.unwrap_err().starts_with("cannot connect"));
    }
    let wrong_server = check(Some(tls::inner_client(&gateway, Registry).unwrap())).await.unwrap_err();
    assert!(wrong_server.contains("not valid for name \"registry\""), "{wrong_server}");
}
