//! The passes of queues. The shop's own servers can check them with the same secret.

use anyhow::ensure;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use firstcome_common::ids::{QueueId, UserId};
use firstcome_common::time::{self, Time};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};

use super::token::MIN_SECRET_CHARS;
use super::{Caller, given};
use crate::headers::Headers;
use crate::openapi::{Describe, Operation};
use crate::problem::{Problem, Result};
use crate::{App, Settings};

pub const PASS: &str = "firstcome-pass";
const UNSET: &str = "queues need FIRSTCOME_PASS_SECRET, which this gateway lacks";

#[derive(Serialize, Deserialize)]
struct Claims {
    sub: UserId,
    aud: QueueId,
    exp: i64,
    /// Its position. A token that has it is no login, even if the two secrets are the same.
    firstcome_position: Option<i64>,
}

pub struct Passes(Option<(EncodingKey, DecodingKey, Validation)>);

impl Passes {
    pub(super) fn new(settings: &Settings) -> anyhow::Result<Self> {
        let Some(secret) = given(&settings.pass_secret).map(str::as_bytes) else { return Ok(Self(None)) };
        ensure!(secret.len() >= MIN_SECRET_CHARS, "FIRSTCOME_PASS_SECRET needs at least {MIN_SECRET_CHARS} characters");
        let mut validation = Validation::new(Algorithm::HS256);
        (validation.validate_exp, validation.validate_aud) = (false, false);
        Ok(Self(Some((EncodingKey::from_secret(secret)?, DecodingKey::from_secret(secret)?, validation))))
    }

    pub fn require_secret(&self) -> Result<()> {
        self.0.as_ref().map(drop).ok_or_else(|| Problem::conflict(UNSET))
    }

    /// The same entry always gets the same text.
    pub fn sign(&self, queue: &QueueId, user: &UserId, position: i64, expires_at: Time) -> Result<String> {
        let claims = Claims {
            sub: user.clone(),
            aud: queue.clone(),
            exp: expires_at.timestamp(),
            firstcome_position: Some(position),
        };
        let signed = self.0.as_ref().and_then(|(key, ..)| jsonwebtoken::encode(&Header::default(), &claims, key).ok());
        signed.ok_or_else(|| Problem::unavailable(UNSET))
    }

    fn is_good(&self, pass: &str, queue: &QueueId, user: &UserId) -> bool {
        let claims =
            self.0.as_ref().and_then(|(_, key, validation)| jsonwebtoken::decode::<Claims>(pass, key, validation).ok());
        claims.is_some_and(|token| {
            (&token.claims.sub, &token.claims.aud) == (user, queue) && time::now().timestamp() < token.claims.exp
        })
    }
}

/// What the request shows.
#[derive(Default)]
pub struct Pass(Option<Box<str>>);

impl Pass {
    pub fn read<'a>(headers: impl Headers<'a>) -> Self {
        Self(headers.text(PASS).map(Into::into))
    }

    /// For what `queue` guards. A caller with a key vouches for the user.
    pub fn admits(&self, app: App, caller: &Caller, queue: Option<&QueueId>) -> bool {
        let (Some(user), Some(queue)) = (caller.user(), queue) else { return true };
        self.0.as_ref().is_some_and(|pass| app.authenticator.passes.is_good(pass, queue, user))
    }

    pub fn missing() -> Problem {
        Problem::no_pass("this is behind a queue: send a live pass of that queue and this user, as Firstcome-Pass")
    }
}

impl<S: Sync> FromRequestParts<S> for Pass {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self::read(&parts.headers))
    }
}

impl Describe for Pass {
    fn describe(operation: &mut Operation) {
        operation.header("Firstcome-Pass", "With a user's token, where a queue stands in front");
        operation.problem(Self::missing());
    }
}
