//! Who is calling.

mod guesses;
mod jwks;
mod passes;
mod permits;
mod rates;
mod token;

use std::time::Duration;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use firstcome_common::access::Access;
use firstcome_common::access::key::{KEY_PREFIX, Role};
use firstcome_common::campaign::Policy;
use firstcome_common::ids::UserId;

pub use self::passes::{PASS, Pass};
pub use self::permits::{Admin, OptionalCaller, PUBLIC_CACHING, Reader, Shop, Support};
use self::rates::UserRates;
use self::token::Tokens;
use crate::problem::{Problem, Result};
use crate::settings::Serve;
use crate::{App, Settings};

pub const AUTHORIZATION: &str = "authorization";
const MIN_ADMIN_KEY_CHARS: usize = 16;
/// Often, so that the table of a crowd's users stays small enough for the processor's cache.
const FORGET_QUIET_USERS_EVERY: Duration = Duration::from_millis(250);

pub struct Authenticator {
    /// `None` on a public gateway, which takes no key at all.
    admin_key: Option<String>,
    tokens: Tokens,
    user_rates: UserRates,
    pub guesses: guesses::Guesses,
    pub passes: passes::Passes,
}

impl Authenticator {
    pub async fn new(settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {
            admin_key: (settings.serve == Serve::All).then(|| admin_key(settings)).transpose()?,
            tokens: Tokens::new(settings).await?,
            passes: passes::Passes::new(settings)?,
            guesses: Default::default(),
            user_rates: UserRates::new(settings.user_rate_limit),
        })
    }

    pub async fn upkeep(&self) {
        let forget = async {
            loop {
                tokio::time::sleep(FORGET_QUIET_USERS_EVERY).await;
                self.user_rates.forget_quiet();
                self.guesses.forget_old();
            }
        };
        tokio::join!(forget, self.tokens.upkeep());
    }
}

fn admin_key(settings: &Settings) -> anyhow::Result<String> {
    let advice = "make one with `openssl rand -hex 32`";
    let admin_key = given(&settings.admin_key).with_context(|| format!("FIRSTCOME_ADMIN_KEY is not set; {advice}"))?;
    ensure!(
        admin_key.len() >= MIN_ADMIN_KEY_CHARS,
        "FIRSTCOME_ADMIN_KEY needs at least {MIN_ADMIN_KEY_CHARS} characters; {advice}"
    );
    Ok(admin_key.into())
}

/// Compose files and unit files pass an unset setting as an empty one.
fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|value| !value.is_empty())
}

pub enum Caller {
    /// With its id, unless it is the admin key of the settings.
    Key(Role, Option<uuid::Uuid>),
    /// With the middle part of the token, which has its claims.
    User(UserId, Box<str>),
}

impl Caller {
    pub async fn identify(app: App, authorization: Option<&str>) -> Result<Self> {
        let secret = match authorization.and_then(|header| header.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("Bearer") => secret.trim(),
            _ => return Err(Problem::unauthorized("send `Authorization: Bearer` with a key or a user's token")),
        };
        let Authenticator { admin_key, tokens, user_rates, .. } = &app.authenticator;
        let is_secret =
            |key: &String| aws_lc_rs::constant_time::verify_slices_are_equal(secret.as_bytes(), key.as_bytes()).is_ok();
        if admin_key.as_ref().is_some_and(is_secret) {
            return Ok(Self::Key(Role::Admin, None));
        }
        if !secret.contains('.') {
            admin_key
                .as_ref()
                .ok_or_else(|| Problem::unauthorized("this gateway is public, and takes only users' tokens"))?;
            let role = if secret.starts_with(KEY_PREFIX) { app.view.role(secret).await? } else { None };
            return role
                .map(|(role, id)| Self::Key(role, Some(id)))
                .ok_or_else(|| Problem::unauthorized("the key is unknown or revoked"));
        }
        let user = tokens.verify(secret).await?;
        user_rates.allow(&user).map(|()| Self::User(user, secret.split('.').nth(1).unwrap_or_default().into()))
    }

    pub fn require(&self, needed: Role) -> Result<()> {
        match self {
            Self::Key(role, _) if role.includes(needed) => Ok(()),
            Self::Key(role, _) => {
                Err(Problem::forbidden(format!("this needs a key with the role {needed}, not {role}")))
            }
            Self::User(..) => {
                Err(Problem::forbidden(format!("this needs a key with the role {needed}, not a user's token")))
            }
        }
    }

    /// The user that a request is about: a token's own, or the one that a key with `role` names.
    pub fn acting_for(&self, named: Option<UserId>, role: Role) -> Result<UserId> {
        match self {
            Self::User(own, _) if named.as_ref().is_none_or(|named| named == own) => Ok(own.clone()),
            Self::User(..) => Err(Problem::forbidden("user_id is not the user of this token")),
            Self::Key(..) => {
                self.require(role).and(named.ok_or_else(|| Problem::invalid("user_id is required with a key")))
            }
        }
    }

    /// The user that a path names, where a token may say `me`.
    pub fn reading(&self, in_path: UserId) -> Result<UserId> {
        self.named_in_path(in_path, Role::Read)
    }

    pub fn changing(&self, in_path: UserId) -> Result<UserId> {
        self.named_in_path(in_path, Role::Server)
    }

    fn named_in_path(&self, named: UserId, role: Role) -> Result<UserId> {
        self.acting_for(Some(named).filter(|named| !self.is_user() || &**named != "me"), role)
    }

    pub fn check_access(&self, access: Access) -> Result<()> {
        if self.is_user() && access != Access::Users {
            return Err(Problem::forbidden(r#"users' tokens work only where "access" is "users""#));
        }
        Ok(())
    }

    /// A caller with a key vouches for the user.
    pub fn is_eligible(&self, policy: &Policy) -> bool {
        let (Self::User(_, payload), Some(eligible)) = (self, &policy.eligible) else { return true };
        BASE64_URL_SAFE_NO_PAD.decode(&**payload).is_ok_and(|claims| eligible.admits(&claims))
    }

    pub fn is_user(&self) -> bool {
        self.user().is_some()
    }

    pub fn user(&self) -> Option<&UserId> {
        if let Self::User(user, _) = self { Some(user) } else { None }
    }

    /// For histories.
    pub fn name(&self) -> String {
        match self {
            Self::Key(_, None) => firstcome_common::changes::ADMIN.into(),
            Self::Key(_, Some(id)) => id.to_string(),
            Self::User(..) => "user".into(),
        }
    }
}
