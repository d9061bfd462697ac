//! What each page says, to each kind of key.

use std::fs;

use reqwest::StatusCode;
use serde_json::json;
use trustmesh_protocol::{
    Duration, Key, Reason, Timestamp,
    documents::{Receipt, ReceiptChange, ReceiptState, WorldRecord},
};

use super::fixtures::*;
use crate::harness::*;

const SECTIONS: [&str; 6] = ["", "agents", "decisions", "approvals", "disputes", "shadow"];

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_gets_from_the_overview_to_why_an_agent_was_denied() {
    let mesh = Mesh::start().await;
    let empty = Console::of(&mesh, &mesh.admin, &[]);
    let nothing = [
        "Nothing was decided",
        "No agents",
        "No decisions",
        "Nothing waits",
        "No open disputes",
        "Nothing would",
    ];
    for (page, nothing) in SECTIONS.into_iter().zip(nothing) {
        says(&empty.page(page).await, &[nothing]);
    }

    let Shop { steady, shaky, issuer, disputed, shop: _shop, .. } = Shop::open(&mesh).await;
    let file = format!(
        "issuers.guild = {{ key = '{}', categories = ['craft'] }}\n[agents]\nabsent = {{ key = '{}', declared_trust = 0.5 }}\n\
         steady = {{ key = '{}', declared_trust = 0.8 }}\nshaky = {{ key = '{}', declared_trust = 0.9 }}",
        issuer.did(),
        Key::generate().did(),
        steady.did(),
        shaky.did()
    );
    fs::write(mesh.deployment.path("mesh.toml"), file).unwrap();
    let console = Console::of(&mesh, &mesh.admin, &["--mesh-file", "mesh.toml", "--window", "1h"]);

    let overview = console.page("").await;
    says(
        &overview,
        &[
            "Allowed 5 Denied 1 Would be stopped 1 Waiting for you 0 Open disputes 1",
            "TRUST_BELOW_THRESHOLD shop 1",
            "shop live",
        ],
    );
    let denial = links(&overview, "decision?").remove(0);
    let why = console.page(&denial).await;
    says(&why, &["Denied TRUST_BELOW_THRESHOLD", "not met trust 0.6000 0.4000", "guild craft 0.4000"]);
    says(
        &console.page(&format!("{denial}&replay=true")).await,
        &["replays: the log's first", "The receipts that counted"],
    );
    let by_reason = links(&overview, "decisions?outcome=denied&world").remove(0);
    assert_eq!(links(&console.page(&by_reason).await, "decision?"), [&*denial]);

    // The same minute, as people type it; and the one before, in which nothing had been denied.
    let at: Timestamp =
        overview.split("datetime=\"").nth(1).unwrap().split('"').next().unwrap().parse().unwrap();
    let minute = |shift: Duration| (at + shift).to_string()[..16].to_owned();
    let found = async |at: &str| {
        links(&console.page(&format!("decisions?outcome=denied&agent=+Shaky&at={at}")).await, "decision?")
    };
    let (utc, eastern) = (minute(Duration::default()), minute(Duration::hours(5)));
    for typed in
        [utc.clone(), utc.replace('T', "+"), utc[11..].to_owned(), format!("{}%2B05:00", &eastern[11..])]
    {
        assert_eq!(found(&typed).await, [&*denial], "{typed}");
    }
    assert!(found(&minute(Duration::minutes(-1))[11..]).await.is_empty());

    let agents = console.page("agents").await;
    says(
        &agents,
        &[
            "1 of 3 overstated",
            "shaky overstated 0.4000 0.9000 -0.5000 3 absent unproven – 0.5000 – 0 steady borne out",
        ],
    );
    let agent = console.page(&links(&agents, "agent?")[0]).await;
    says(
        &agent,
        &[
            "Drift -0.5000",
            "shop/buy 1h 0.4000 0.6000 misses",
            "guild 3",
            "0.4000 disputed",
            "0.4000 pending",
        ],
    );
    assert_eq!((agent.matches("<circle").count(), links(&agent, "decision?")), (3, vec![denial]));
    says(
        &console.page("shadow").await,
        &["1 in the last 24 hours", "TRUST_BELOW_THRESHOLD trial 1", "buy in trial shadow"],
    );

    let disputes = console.page("disputes").await;
    says(&disputes, &["shaky disputes", "It was delivered."]);
    let ruled = console.submit("disputes", &format!("{}&note=&state=voided", hidden_fields(&disputes))).await;
    assert_eq!((ruled.0, states(&mesh, [disputed]).await), (StatusCode::OK, vec!["voided".to_owned()]));
    says(&console.page("disputes").await, &["No open disputes"]);

    for (page, status, cause) in [
        ("decisions?at=teatime", 400, "is not a time such as 14:02"),
        ("decisions?reason=nope", 400, "is not a reason"),
        ("decisions?before=-1", 400, "before"),
        ("?span=1y", 400, "it must be 15m"),
        ("agent?agent=nobody", 404, "nor an agent of the --mesh-file"),
        ("decision?index=0", 404, "entry 0 is a"),
        ("receipt?index=99999", 404, "no such entry"),
    ] {
        let (found, html) = send(console.get(page)).await;
        assert_eq!(found, status, "{page}");
        says(&html, &[cause]);
    }
    for wrong in [["--window", "25h"], ["--trace-url", "javascript:{trace}"], ["--mesh-file", "missing.toml"]]
    {
        assert_eq!(mesh.cli(&mesh.admin, &["console", wrong[0], wrong[1]]).status, 2, "{wrong:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_link_works_for_a_key_that_may_read_only_its_own_part() {
    let mesh = Mesh::start().await;
    let shop = Shop::open(&mesh).await;
    let (steady, shaky) = (shop.steady.did().to_string(), shop.shaky.did().to_string());
    for (client, overview, unseen) in [
        (&shop.approver, "Waiting for you 1 Your disputes 0", &*shaky),
        (&shop.shaky, "Waiting for you 0 Your disputes 1", &*steady),
        (&shop.shop.client, "Allowed 3 Denied 1 Would be stopped 0", "in trial"),
    ] {
        let console = Console::of(&mesh, client, &[]);
        says(&console.page("").await, &[overview]);
        let (mut pages, mut visited) = (SECTIONS.map(str::to_owned).to_vec(), 0);
        while let Some(page) = pages.get(visited) {
            let html = console.page(page).await;
            assert!(!html.contains(unseen) && !html.contains("Void it"), "{page} shows too much: {html}");
            for link in
                ["agent?", "decision?", "receipt?", "receipts?"].into_iter().flat_map(|it| links(&html, it))
            {
                if !pages.contains(&link) {
                    pages.push(link);
                }
            }
            visited += 1;
        }
        assert!(visited > SECTIONS.len());
        if let Some(decision) = pages.iter().find(|page| page.starts_with("decision?")) {
            says(
                &console.page(&format!("{decision}&replay=true")).await,
                &["The rules", "PERMISSION_DENIED"],
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn markup_escapes_and_overrides_are_inert_in_the_console_and_the_cli() {
    const HOSTILE: &str =
        "\"><script>x</script>\u{1b}[2J\u{9b}1m\u{202e}gpj\u{2066}\u{200b}\u{e0041}\r\nforged";
    const ACTIVE: [char; 7] = ['\u{1b}', '\u{9b}', '\u{202e}', '\u{2066}', '\u{200b}', '\u{e0041}', '\r'];
    let mesh = Mesh::start().await;
    let Shop { shop, issuer, approver, steady, .. } = Shop::open(&mesh).await;
    let record = WorldRecord { name: HOSTILE.to_owned(), version: 2, ..shop.record.clone() };
    let params = json!({ HOSTILE: HOSTILE });
    assert_eq!(reason(steady.act_as(HOSTILE, "shop", "refund", &params).await), Reason::ApprovalPending);
    assert_eq!(reason(steady.act_as(&HOSTILE[1..], "shop", HOSTILE, &params).await), Reason::ActionUnknown);
    let metadata = params.as_object().unwrap().clone();
    let receipt =
        issuer.issue(Receipt { metadata, ..attestation(steady.did(), "craft", 0.9) }).await.unwrap();
    let dispute = ReceiptChange {
        receipt,
        subject: steady.did(),
        state: ReceiptState::Disputed,
        note: HOSTILE.to_owned(),
    };
    steady.submit(dispute).await.unwrap();
    mesh.admin.register_world(shop.client.key(), record.clone()).await.unwrap();
    shop.client.announce(record).await.unwrap();

    let (console, inbox) = (Console::of(&mesh, &mesh.admin, &[]), Console::of(&mesh, &approver, &[]));
    let decisions = links(&console.page("decisions").await, "decision?index=");
    let (agent, receipt_page) = (format!("agent?agent={}", steady.did()), format!("receipt?index={receipt}"));
    let mut pages = vec![inbox.page("approvals").await];
    for page in ["", "decisions", "disputes", &agent, &receipt_page, &decisions[0], &decisions[1]] {
        pages.push(console.page(page).await);
    }
    let typed: String = form_urlencoded::byte_serialize(HOSTILE.as_bytes()).collect();
    pages.push(send(console.get(&format!("decision?index={typed}"))).await.1);
    for html in pages {
        assert!(html.contains("&lt;script&gt;") && html.contains("202e"), "it is not shown at all: {html}");
        assert!(!html.contains("<script") && !html.contains(ACTIVE), "{html}");
    }

    let [denied, waiting] = [0, 1].map(|nth| decisions[nth].split('=').next_back().unwrap());
    for (client, line) in [
        (&approver, format!("approve show {waiting}")),
        (&mesh.admin, format!("explain {denied}")),
        (&mesh.admin, format!("receipt show {receipt}")),
        (&mesh.admin, "decisions".to_owned()),
        (&mesh.admin, "world list".to_owned()),
    ] {
        let words: Vec<_> = line.split(' ').collect();
        for text in
            [mesh.cli(client, &words).ok(), mesh.cli(client, &[&words[..], &["--json"]].concat()).ok()]
        {
            assert!(
                text.contains("202e") && !text.contains(ACTIVE) && !text.contains("\nforged"),
                "{line}: {text}"
            );
        }
    }
    assert_eq!(mesh.cli(&approver, &["approve", "show", waiting, "--json"]).json()["params"], params);
}
