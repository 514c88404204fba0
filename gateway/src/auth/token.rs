//! Users' JWTs, signed with the shared secret or by a key of the JWKS.

use anyhow::{Context, ensure};
use firstcome_common::ids::UserId;
use firstcome_common::time;
use futures_util::FutureExt;
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::given;
use super::jwks::Jwks;
use crate::Settings;
use crate::parse_errors::in_plain_words;
use crate::problem::{Problem, Result};

pub(super) const MIN_SECRET_CHARS: usize = 32;
/// A token may be this much early. It may not be late at all.
const EARLY_SECONDS: f64 = 30.0;

/// What the operator asks of a token besides its signature.
#[derive(Clone)]
pub(super) struct Expectations {
    issuer: Option<String>,
    audiences: Vec<String>,
    allows_anonymous: bool,
}

/// A key is only ever used with the algorithms of its own family.
pub(super) struct Verifier {
    key: DecodingKey,
    validation: Validation,
    expectations: Expectations,
}

impl Verifier {
    pub fn new(key: DecodingKey, expectations @ Expectations { issuer, audiences, .. }: &Expectations) -> Self {
        let mut validation = Validation::new_for_family(key.family());
        // The library would go by this process's own clock.
        (validation.validate_exp, validation.validate_aud) = (false, !audiences.is_empty());
        if let Some(issuer) = issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        validation.set_audience(audiences);
        Self { key, validation, expectations: expectations.clone() }
    }

    fn verify(&self, token: &str) -> Result<UserId> {
        #[derive(Deserialize)]
        struct Claims {
            sub: UserId,
            exp: f64,
            nbf: Option<f64>,
            firstcome_position: Option<IgnoredAny>,
            aud: Option<Value>,
            /// Cognito's access tokens have it in place of `aud`.
            client_id: Option<Value>,
            is_anonymous: Option<Value>,
            firebase: Option<Value>,
        }
        let Claims { sub, exp, nbf, firstcome_position, aud, client_id, is_anonymous, firebase } =
            jsonwebtoken::decode(token, &self.key, &self.validation).map_err(refusal)?.claims;
        let Expectations { audiences, allows_anonymous, .. } = &self.expectations;
        let is_anonymous = is_anonymous.is_some_and(|said| said == true)
            || firebase.is_some_and(|firebase| firebase["sign_in_provider"] == "anonymous");
        match time::now().timestamp() as f64 {
            _ if !aud.is_some_and(|aud| {
                aud.is_string() || aud.as_array().is_some_and(|all| all.iter().all(Value::is_string))
            }) && !audiences.is_empty()
                && !client_id.is_some_and(|client| audiences.iter().any(|ours| client == *ours)) =>
            {
                Err(Problem::unauthorized("the token has no `aud`, and no `client_id` that is an audience"))
            }
            _ if is_anonymous && !allows_anonymous => Err(Problem::unauthorized(
                "the token is of an anonymous sign-in, and FIRSTCOME_JWT_ALLOW_ANONYMOUS is off",
            )),
            _ if firstcome_position.is_some() => Err(Problem::unauthorized("a queue's pass is no login")),
            now if exp < now => Err(Problem::unauthorized("the token has expired")),
            now if nbf.is_some_and(|nbf| nbf > now + EARLY_SECONDS) => {
                Err(Problem::unauthorized("the token is not valid yet"))
            }
            _ => Ok(sub),
        }
    }
}

pub(super) struct Tokens {
    shared: Option<Verifier>,
    jwks: Option<Jwks>,
}

impl Tokens {
    pub async fn new(settings: &Settings) -> anyhow::Result<Self> {
        let audiences =
            given(&settings.jwt_audience).into_iter().flat_map(|list| list.split(',').map(str::trim).chain([list]));
        let expectations = Expectations {
            issuer: given(&settings.jwt_issuer).map(Into::into),
            audiences: audiences.filter(|audience| !audience.is_empty()).map(Into::into).collect(),
            allows_anonymous: settings.jwt_allow_anonymous,
        };
        let mut tokens = Self { shared: None, jwks: None };
        if let Some(secret) = given(&settings.jwt_secret) {
            ensure!(
                secret.len() >= MIN_SECRET_CHARS,
                "FIRSTCOME_JWT_SECRET needs at least {MIN_SECRET_CHARS} characters"
            );
            tokens.shared = Some(Verifier::new(DecodingKey::from_secret(secret.as_bytes())?, &expectations));
        }
        if let Some(url) = given(&settings.jwks_url) {
            // A provider signs with the same keys for all of its customers' apps.
            ensure!(
                expectations.issuer.is_some() && !expectations.audiences.is_empty(),
                "FIRSTCOME_JWKS_URL needs FIRSTCOME_JWT_ISSUER and FIRSTCOME_JWT_AUDIENCE"
            );
            let jwks = Jwks::fetch(url, expectations).await;
            tokens.jwks = Some(jwks.context("cannot read the JWKS (check FIRSTCOME_JWKS_URL)")?);
        }
        Ok(tokens)
    }

    pub async fn verify(&self, token: &str) -> Result<UserId> {
        if let Some(jwks) = &self.jwks {
            let header = jsonwebtoken::decode_header(token).map_err(refusal)?;
            if header.alg.family() != AlgorithmFamily::Hmac {
                return jwks.verifier(header.kid.as_deref()).boxed().await?.verify(token);
            }
        }
        let unconfigured = || Problem::unauthorized("this gateway has no FIRSTCOME_JWT_SECRET to check the token with");
        self.shared.as_ref().ok_or_else(unconfigured)?.verify(token)
    }

    pub async fn upkeep(&self) {
        if let Some(jwks) = &self.jwks {
            jwks.follow().await;
        }
    }
}

fn refusal(error: Error) -> Problem {
    let cause = match error.kind() {
        ErrorKind::InvalidSignature => "has a wrong signature".into(),
        ErrorKind::InvalidIssuer => "has another issuer".into(),
        ErrorKind::InvalidAudience => "has another audience".into(),
        ErrorKind::InvalidAlgorithm => "is signed with an algorithm that is not accepted".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("has no `{claim}`"),
        ErrorKind::Json(cause) => format!("is malformed: {}", in_plain_words(cause)),
        _ => "is not a signed JWT".into(),
    };
    Problem::unauthorized(format!("the token {cause}"))
}
