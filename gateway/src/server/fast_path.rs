//! Answers a plain claim without hyper and the router, which together would cost more than the claim itself.

use std::time::Instant;

use axum::extract::State;
use firstcome_common::ids::CampaignId;

use super::plain::Plain;
use super::trace::{Followed, REQUEST_ID, RequestId};
use super::{Front, date};
use crate::App;
use crate::api::claims::{self, Answer, Preferences};
use crate::auth::{AUTHORIZATION, Caller};
use crate::extract::{Body, Path, parse_json};
use crate::headers::{Headers, write_header};
use crate::problem::Result;
use crate::reply::Rendered;

pub(super) struct Claim<'a> {
    question: Question<'a>,
    id: RequestId<'a>,
    followed: Option<Box<Followed>>,
    cors_lines: &'static [u8],
}

struct Question<'a> {
    campaign: CampaignId,
    authorization: Option<&'a str>,
    preferences: Result<Preferences>,
    body: &'a [u8],
}

impl<'a> Claim<'a> {
    /// The router sees to any other spelling of the route.
    pub fn read(front: &'static Front, Plain { method, target, headers, body }: Plain<'_, 'a>) -> Option<Self> {
        let in_path = target.strip_prefix("/v1/campaigns/")?.strip_suffix("/claims")?;
        let campaign = in_path.parse().ok().filter(|_| method == "POST")?;
        let (id, followed) = front.tracer.begin(method, headers);
        let preferences = Preferences::read(headers, followed.as_ref().map(|followed| followed.trace.clone()));
        let question = Question { campaign, authorization: headers.text(AUTHORIZATION), preferences, body };
        Some(Self { question, id, followed, cors_lines: front.app.cors.lines_for(headers.value("origin")) })
    }

    /// The whole answer, and whether it says that the connection closes.
    pub async fn answer(self, front: &'static Front) -> (Vec<u8>, bool) {
        let began = Instant::now();
        let rendered = self.question.ask(front.app).await.map_or_else(Rendered::from, Rendered::from);
        front.claims_meter.record(began, rendered.status);
        if let Some(followed) = self.followed {
            followed.log(rendered.status);
        }
        let closes = front.app.leaving.is_cancelled();
        (encode(&rendered, &self.id, self.cors_lines, closes), closes)
    }
}

impl Question<'_> {
    async fn ask(self, app: App) -> Result<Answer> {
        let caller = Caller::identify(app, self.authorization).await?;
        claims::create(State(app), caller, Path(self.campaign), self.preferences?, Body(parse_json(self.body)?)).await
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
