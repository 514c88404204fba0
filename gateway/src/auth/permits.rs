//! Extractors, so that a handler's signature shows who may call it.

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use firstcome_common::access::Access;
use firstcome_common::access::key::Role;
use firstcome_common::{Error, Stores};

use super::{AUTHORIZATION, Caller};
use crate::App;
use crate::headers::Headers;
use crate::openapi::{Describe, Operation};
use crate::problem::{Problem, Result};

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        Self::identify(app, parts.headers.text(AUTHORIZATION)).await
    }
}

impl Describe for Caller {
    fn describe(operation: &mut Operation) {
        operation.secured("For a key, or a user's own token where `access` is `users`.", false);
    }
}

pub const PUBLIC_CACHING: &str = "public, max-age=1";

/// For what anybody may read where access is `users`.
pub struct OptionalCaller(HeaderMap);

impl OptionalCaller {
    /// Also returns how the answer may be cached. The public is not told that anything else exists, and a wrong key
    /// gets the same answer whether or not there is anything private to find.
    pub async fn admit<T>(
        &self,
        app: App,
        found: Result<T>,
        access: fn(&T) -> Access,
        unknown: impl FnOnce() -> Error,
    ) -> Result<(T, &'static str)> {
        match found {
            Ok(public) if access(&public) == Access::Users => Ok((public, PUBLIC_CACHING)),
            found if !self.0.contains_key(AUTHORIZATION) => found.and(Err(unknown().into())),
            found => {
                let caller = Caller::identify(app, self.0.text(AUTHORIZATION)).await?;
                found.and_then(|private| caller.check_access(Access::Server).map(|()| (private, "no-store")))
            }
        }
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.0
    }
}

impl FromRequestParts<App> for OptionalCaller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        Ok(Self(std::mem::take(&mut parts.headers)))
    }
}

impl Describe for OptionalCaller {
    fn describe(operation: &mut Operation) {
        operation.secured("Public and cacheable where `access` is `users`. Otherwise for a key.", true);
    }
}

macro_rules! key_with_role {
    ($($(#[$doc:meta])* $name:ident($content:ty) = $role:ident, $make:expr;)+) => {$(
        $(#[$doc])*
        pub struct $name(pub $content);

        impl Describe for $name {
            fn describe(operation: &mut Operation) {
                operation.secured(&format!("For a key whose role is at least `{}`.", Role::$role), false);
                operation.needs_key = true;
            }
        }

        impl FromRequestParts<App> for $name {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
                let caller = Caller::identify(app, parts.headers.text(AUTHORIZATION)).await?;
                caller.require(Role::$role).map(|()| Self($make(caller, app)))
            }
        }
    )+};
}

key_with_role! {
    /// A key of any role.
    Reader(Caller) = Read, |caller, _| caller;
    Shop(Caller) = Server, |caller, _| caller;
    Support(Staff) = Support, Staff::new;
    Admin(Staff) = Admin, Staff::new;
}

/// Somebody whose changes are logged, if they are made through these `stores`.
pub struct Staff {
    pub caller: Caller,
    pub stores: Stores,
}

impl Staff {
    fn new(caller: Caller, app: App) -> Self {
        Self { stores: Stores { ledger: app.stores.ledger.acting_for(&caller.name()), ..app.stores.clone() }, caller }
    }
}
