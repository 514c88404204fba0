//! Users' JWTs, signed with the shared secret or by a key of the JWKS.

use anyhow::{Context, ensure};
use firstcome_common::ids::UserId;
use firstcome_common::time;
use futures_util::FutureExt;
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::IgnoredAny;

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
    audience: Option<String>,
}

/// A key is only ever used with the algorithms of its own family.
pub(super) struct Verifier {
    key: DecodingKey,
    validation: Validation,
}

impl Verifier {
    pub fn new(key: DecodingKey, Expectations { issuer, audience }: &Expectations) -> Self {
        let mut validation = Validation::new_for_family(key.family());
        // The library would go by this process's own clock.
        (validation.validate_exp, validation.validate_aud) = (false, audience.is_some());
        if let Some(issuer) = issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        if let Some(audience) = audience {
            validation.set_audience(&[audience]);
            validation.required_spec_claims.insert("aud".into());
        }
        Self { key, validation }
    }

    fn verify(&self, token: &str) -> Result<UserId> {
        #[derive(Deserialize)]
        struct Claims {
            sub: UserId,
            exp: f64,
            nbf: Option<f64>,
            firstcome_position: Option<IgnoredAny>,
        }
        let Claims { sub, exp, nbf, firstcome_position } =
            jsonwebtoken::decode(token, &self.key, &self.validation).map_err(refusal)?.claims;
        match time::now().timestamp() as f64 {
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
        let owned = |setting| given(setting).map(str::to_owned);
        let expectations =
            Expectations { issuer: owned(&settings.jwt_issuer), audience: owned(&settings.jwt_audience) };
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
                expectations.issuer.is_some() && expectations.audience.is_some(),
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
                let verifier = jwks.verifier(header.kid.as_deref()).boxed().await;
                return verifier
                    .ok_or_else(|| Problem::unauthorized("the token's `kid` is not in the JWKS"))?
                    .verify(token);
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
