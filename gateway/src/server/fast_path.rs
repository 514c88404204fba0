//! Answers the plain requests of a crowd without hyper and the router, which together would cost more than they do.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderValue, StatusCode};
use firstcome_common::access::Access;
use firstcome_common::ids::{CampaignId, QueueId};

use super::plain::Plain;
use super::trace::{Followed, REQUEST_ID, RequestId};
use super::{Front, date};
use crate::App;
use crate::api::claims::{self, Preferences};
use crate::api::queues;
use crate::auth::{AUTHORIZATION, Caller, PUBLIC_CACHING};
use crate::extract::{Body, Path, parse_json};
use crate::headers::{Headers, write_header};
use crate::problem::Result;
use crate::rendered::Rendered;

pub(super) const ROUTES: [&str; 3] = [claims::ROUTE, queues::entries::ROUTE, queues::status::ROUTE];

pub(super) struct Request<'a> {
    question: Question,
    authorization: Option<&'a str>,
    body: &'a [u8],
    id: RequestId<'a>,
    followed: Option<Box<Followed>>,
    cors_lines: &'static [u8],
}

enum Question {
    Claim(CampaignId, Result<Preferences>),
    Entry(QueueId),
    /// Of a public queue, with its revision.
    Status(QueueId, i64),
}

impl<'a> Request<'a> {
    /// The router sees to any other spelling of the routes.
    pub fn read(front: &'static Front, Plain { method, target, headers, body }: Plain<'_, 'a>) -> Option<Self> {
        let (kind, rest) = target.strip_prefix("/v1/")?.split_once('/')?;
        let (named, part) = rest.split_once('/')?;
        let mut question = match (method, kind, part) {
            ("POST", "campaigns", "claims") => Question::Claim(named.parse().ok()?, Preferences::read(headers)),
            ("POST", "queues", "entries") => Question::Entry(named.parse().ok()?),
            ("GET", "queues", "status") => {
                let queue = named.parse().ok()?;
                let (_, revision) =
                    front.app.view.known_queue(&queue).filter(|(access, _)| *access == Access::Users)?;
                Question::Status(queue, revision)
            }
            _ => return None,
        };
        let (id, followed) = front.tracer.begin(method, headers);
        if let (Question::Claim(_, Ok(preferences)), Some(followed)) = (&mut question, &followed) {
            preferences.trace = Some(followed.trace.clone().into());
        }
        let cors_lines = match question {
            Question::Status(..) => &front.app.cors.public_lines,
            _ => front.app.cors.lines_for(headers.value("origin")),
        };
        Some(Self { question, authorization: headers.text(AUTHORIZATION), body, id, followed, cors_lines })
    }

    /// The whole answer, and whether it says that the connection closes.
    pub async fn answer(self, front: &'static Front) -> (Vec<u8>, bool) {
        let (began, route) = (Instant::now(), self.question.route());
        let rendered = self.question.ask(front.app, self.authorization, self.body).await.unwrap_or_else(Rendered::from);
        front.fast_meters[route].record(began, rendered.status);
        if let Some(followed) = self.followed {
            followed.end(Some(ROUTES[route]), rendered.status);
        }
        let closes = front.app.leaving.is_cancelled();
        (encode(&rendered, &self.id, self.cors_lines, closes), closes)
    }
}

impl Question {
    /// Its place in [`ROUTES`].
    fn route(&self) -> usize {
        match self {
            Self::Claim(..) => 0,
            Self::Entry(_) => 1,
            Self::Status(..) => 2,
        }
    }

    async fn ask(self, app: App, authorization: Option<&str>, body: &[u8]) -> Result<Rendered> {
        match self {
            Self::Claim(campaign, preferences) => {
                let caller = Caller::identify(app, authorization).await?;
                claims::create(State(app), caller, Path(campaign), preferences?, Body(parse_json(body)?))
                    .await
                    .map(Into::into)
            }
            Self::Entry(queue) => {
                let caller = Caller::identify(app, authorization).await?;
                let Json(entry) =
                    queues::entries::enter(State(app), caller, Path(queue), Body(parse_json(body)?)).await?;
                Ok(Rendered::new(StatusCode::OK, "application/json", None, &entry))
            }
            Self::Status(queue, revision) => {
                let caching = Some((CACHE_CONTROL, HeaderValue::from_static(PUBLIC_CACHING)));
                Ok(Rendered::new(
                    StatusCode::OK,
                    "application/json",
                    caching,
                    &queues::status::current(app, &queue, revision).await?,
                ))
            }
        }
    }
}

fn encode(rendered: &Rendered, id: &RequestId, cors_lines: &[u8], closes: bool) -> Vec<u8> {
    let Rendered { status, content_type, header, body } = rendered;
    let mut bytes = Vec::with_capacity(256 + cors_lines.len() + body.len());
    for part in ["HTTP/1.1 ", status.as_str(), " ", status.canonical_reason().unwrap_or_default(), "\r\n"] {
        bytes.extend_from_slice(part.as_bytes());
    }
    write_header(&mut bytes, "content-type", content_type.as_bytes());
    write_header(&mut bytes, "content-length", itoa::Buffer::new().format(body.len()).as_bytes());
    write_header(&mut bytes, REQUEST_ID, id.as_bytes());
    date::with_value(|date| write_header(&mut bytes, "date", date.as_bytes()));
    if let Some((name, value)) = header {
        write_header(&mut bytes, name.as_str(), value.as_bytes());
    }
    if closes {
        write_header(&mut bytes, "connection", b"close");
    }
    for part in [cors_lines, b"\r\n", body] {
        bytes.extend_from_slice(part);
    }
    bytes
}
