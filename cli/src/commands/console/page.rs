//! What is around every page, and what is shown when one cannot be made.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    extract::{Form, State, rejection::FormRejection},
    response::Html,
    routing::{self, MethodFilter, MethodRouter},
};
use http::StatusCode;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::de::DeserializeOwned;
use trustmesh_protocol::{Reason, Refusal, refusal};

use super::Console;
use crate::report::inert;

pub const STYLE: &str = include_str!("style.css");
const SECTIONS: [(&str, &str); 6] = [
    ("./", "Overview"),
    ("agents", "Agents"),
    ("decisions", "Decisions"),
    ("approvals", "Approvals"),
    ("disputes", "Disputes"),
    ("shadow", "Shadow mode"),
];
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Cpath d='M8 2 14 13H2Z' fill='none' stroke='%232f6fb5' stroke-width='2' stroke-linejoin='round'/%3E%3C/svg%3E";

pub struct Page {
    /// The address of the one of [`SECTIONS`] that it belongs to.
    pub section: &'static str,
    pub title: String,
    pub body: Markup,
}

impl Page {
    pub fn new(section: &'static str, title: impl Into<String>, body: Markup) -> Self {
        Self { section, title: title.into(), body }
    }
}

/// Serves a page that is made from the request's query, or from its form.
pub fn on<Asked, Made>(
    method: MethodFilter,
    make: fn(Arc<Console>, Asked) -> Made,
) -> MethodRouter<Arc<Console>>
where
    Asked: DeserializeOwned + Send + 'static,
    Made: Future<Output = Result<Page>> + Send + 'static,
{
    let handler = move |State(console): State<Arc<Console>>, asked: Result<Form<Asked>, FormRejection>| async move {
        let made = match asked {
            Ok(Form(asked)) => make(console.clone(), asked).await,
            Err(rejection) => Err(refusal!(ArgumentInvalid, "{}", rejection.body_text()).into()),
        };
        let (status, page) = made.map_or_else(|error| trouble(&error), |page| (StatusCode::OK, page));
        // maud escapes markup. What is left is done to the whole page at once, so that no value can be missed.
        (status, Html(inert(&frame(&console, &page).into_string())))
    };
    routing::on(method, handler)
}

fn trouble(error: &anyhow::Error) -> (StatusCode, Page) {
    let refusal = error.downcast_ref::<Refusal>();
    let (status, title) = match refusal.map(|it| it.reason) {
        Some(Reason::NotFound | Reason::WorldUnknown) => (StatusCode::NOT_FOUND, "Not found"),
        Some(Reason::PermissionDenied | Reason::Suspended) => (StatusCode::FORBIDDEN, "Not for this key"),
        Some(Reason::ArgumentInvalid) => (StatusCode::BAD_REQUEST, "That cannot be read"),
        Some(_) if refusal.is_some_and(Refusal::is_transient) => {
            (StatusCode::SERVICE_UNAVAILABLE, "The mesh does not answer")
        }
        Some(Reason::Internal) | None => (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong"),
        Some(_) => (StatusCode::CONFLICT, "Refused"),
    };
    let body = html! {
        h1 { (title) }
        section.card {
            p { (format!("{error:#}")) }
            p { a href="./" { "Back to the overview" } }
        }
    };
    (status, Page::new("", title, body))
}

fn frame(console: &Console, Page { section, title, body }: &Page) -> Markup {
    let client = &console.client;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · trustmesh" }
                style { (PreEscaped(STYLE)) }
                link rel="icon" href=(ICON);
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    span.brand {
                        svg viewBox="0 0 16 16" aria-hidden="true" { path d="M8 2 14 13H2Z" {} }
                        "trustmesh"
                    }
                    nav aria-label="Sections" {
                        @for (address, name) in SECTIONS {
                            a href=(address) aria-current=[(address == *section).then_some("page")] { (name) }
                        }
                    }
                }
                main id="main" tabindex="-1" { (body) }
                footer {
                    span { (client.mesh()) ", as " (console.names.agent(client.did())) }
                    span { "Times are UTC. This page is of " (super::parts::clock(client.now())) "." }
                }
            }
        }
    }
}
