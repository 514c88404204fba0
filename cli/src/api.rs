//! A client of the HTTP API, for the operator's commands.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use firstcome_common::page::{MAX_PAGE_ROWS, Page};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::Value;

use crate::output::{Consent, Exit, Format};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Above the gateway's own longest limit.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(930);

/// The arguments of a command that does one of several things through the API.
#[derive(clap::Args)]
#[group(skip)]
pub struct Command<Action: clap::Subcommand> {
    #[command(subcommand)]
    pub action: Action,

    #[command(flatten)]
    pub format: Format,

    #[command(flatten)]
    pub api: Settings,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Gateway")]
#[group(skip)]
pub struct Settings {
    /// Where a gateway is
    #[arg(long, env = "FIRSTCOME_URL", global = true, default_value = "http://127.0.0.1:8080")]
    url: Url,

    /// The admin key, or any key whose role is enough
    #[arg(long, env = "FIRSTCOME_ADMIN_KEY", global = true, hide_env_values = true)]
    admin_key: Option<String>,
}

/// A 4xx, which repeating will not mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

/// Those without a value are left out.
pub type Filters<'a> = [(&'a str, Option<String>)];

pub struct Api {
    client: reqwest::Client,
    url: Url,
    key: Option<String>,
}

impl Settings {
    pub fn connect(self) -> Result<Api> {
        self.admin_key
            .as_ref()
            .context("FIRSTCOME_ADMIN_KEY is not set; `firstcome dev` writes one to its `env` file")?;
        self.connect_as_anybody()
    }

    /// For what may be public.
    pub fn connect_as_anybody(self) -> Result<Api> {
        anyhow::ensure!(self.url.scheme().starts_with("http"), "FIRSTCOME_URL must start with http:// or https://");
        Api::new(self.url, self.admin_key)
    }
}

impl Api {
    pub fn new(url: Url, key: Option<String>) -> Result<Self> {
        let client = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(SILENCE_TIMEOUT);
        // Setting OpenSSL up takes 60 ms, which is longer than most commands do. Plain HTTP needs TLS only after a redirect.
        let client = if url.scheme() == "http" { client.tls_backend_rustls() } else { client };
        Ok(Self { client: client.build()?, url, key })
    }

    /// `path` is the segments after `/v1`. Each is escaped.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.key.iter().fold(self.request_without_key(method, path), RequestBuilder::bearer_auth)
    }

    pub fn request_without_key(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().push("v1").extend(path);
        self.client.request(method, url)
    }

    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        self.json(self.request(Method::GET, path)).await
    }

    pub async fn send(&self, method: Method, path: &[&str], body: Value) -> Result<Value> {
        self.json(self.request(method, path).json(&body)).await
    }

    pub async fn delete(&self, path: &[&str], consent: Consent, plan: &str, format: Format) -> Result<Exit> {
        if consent.to(plan, format)? {
            self.succeed(self.request(Method::DELETE, path)).await?;
            format.remark("Done.");
        }
        Ok(Exit::Success)
    }

    /// Every page of a list.
    pub async fn list(&self, path: &[&str]) -> Result<Vec<Value>> {
        self.list_where(path, &[]).await
    }

    pub async fn list_where(&self, path: &[&str], filters: &Filters<'_>) -> Result<Vec<Value>> {
        let (mut rows, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let request =
                self.request(Method::GET, path).query(&[("cursor", after), ("limit", MAX_PAGE_ROWS.to_string())]);
            let page: Page<Value> = serde_json::from_value(self.json(request.query(filters)).await?)?;
            rows.extend(page.data);
            cursor = page.next_cursor;
        }
        Ok(rows)
    }

    pub async fn json(&self, request: RequestBuilder) -> Result<Value> {
        Ok(self.succeed(request).await?.json().await?)
    }

    /// An answer that is not a success becomes an error, in the gateway's words.
    pub async fn succeed(&self, request: RequestBuilder) -> Result<Response> {
        let response = self.answer(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Value = response.json().await.unwrap_or_default();
        match (problem["detail"].as_str(), problem["code"].as_str()) {
            (Some(detail), Some(code)) if status.is_client_error() => Err(Refused(format!("{detail} ({code})")).into()),
            (Some(detail), Some(code)) => bail!("{detail} ({code})"),
            _ => bail!("{} answered {status}; is FIRSTCOME_URL a gateway?", self.url),
        }
    }

    pub async fn answer(&self, request: RequestBuilder) -> Result<Response> {
        request.send().await.map_err(|error| {
            let cause = anyhow::Error::new(error).root_cause().to_string();
            anyhow::anyhow!("no answer from the gateway at {} (check FIRSTCOME_URL): {cause}", self.url)
        })
    }
}
