use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use trustmesh_protocol::{
    Duration, Name, Reason,
    token::{self, Claims, LIFETIME},
};

use crate::{reason, samples::*};

const REFUSED: Option<Reason> = Some(Reason::Unauthenticated);

pub fn claims() -> Claims {
    Claims::new(MESH, agent().did(), MESH, NOW)
}

#[test]
fn a_token_names_its_subject_until_it_ends() {
    let claims = Claims::open(&claims().sign(&issuer()).unwrap(), &issuer().did()).unwrap();
    assert_eq!(claims.check(MESH, NOW + LIFETIME - Duration::from_millis(1)), Ok(agent().did()));
    assert_eq!(reason(claims.check(MESH, NOW + LIFETIME)), REFUSED);
}

#[test]
fn a_token_works_for_one_audience() {
    let audiences = [
        MESH.to_owned(),
        token::world_audience(MESH, &Name::BENCHMARK),
        token::world_audience(MESH, &Name::EXECUTION),
        token::gateway_call_audience(MESH, &Name::BENCHMARK),
    ];
    for (at, issued_for) in audiences.iter().enumerate() {
        let claims = Claims::new(MESH, agent().did(), issued_for, NOW);
        let works: Vec<_> = (0..4).filter(|other| claims.check(&audiences[*other], NOW).is_ok()).collect();
        assert_eq!(works, [at]);
    }
}

#[test]
fn only_the_gateways_signature_makes_a_token() {
    let token = claims().sign(&issuer()).unwrap();
    let [header, payload, signature] = token.split('.').collect::<Vec<_>>().try_into().unwrap();
    let (none, other) = (BASE64.encode(r#"{"alg":"none"}"#), Claims { sub: stranger().did(), ..claims() });
    let forged = [
        claims().sign(&stranger()).unwrap(),
        format!("{none}.{payload}."),
        format!("{none}.{payload}.{signature}"),
        format!("{header}.{}.{signature}", BASE64.encode(bytes(&other))),
        format!("{header}.{payload}"),
        format!("{token}."),
        format!("{token}=="),
        String::new(),
    ];
    for token in forged {
        assert_eq!(reason(Claims::open(&token, &issuer().did())), REFUSED, "{token}");
    }
}
