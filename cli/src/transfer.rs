//! Sends and fetches whole files through the API, without holding them in memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use firstcome_sheet::{Header, Sheet};
use reqwest::{Method, RequestBuilder};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::io::ReaderStream;

use crate::api::{Api, Filters};
use crate::output::Exit;

const CHUNK_BYTES: usize = 256 << 10;

/// `-` is standard input.
pub fn open(file: &Path) -> Result<std::fs::File> {
    let source = if file == Path::new("-") { Path::new("/dev/stdin") } else { file };
    std::fs::File::open(source).with_context(|| format!("cannot read {}", file.display()))
}

pub fn read_json(file: &Path) -> Result<serde_json::Value> {
    let text =
        std::io::read_to_string(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(open(file)?));
    let read = text.map_err(anyhow::Error::from).and_then(|text| Ok(serde_json::from_str(&text)?));
    read.with_context(|| format!("{} is not JSON in UTF-8", file.display()))
}

#[derive(clap::Args)]
pub struct CsvOptions {
    /// Of a file that is not Unicode, such as cp949
    #[arg(long, requires = "file")]
    charset: Option<String>,
    /// The file's first row is a value; --column then takes a column's number
    #[arg(long, requires = "file")]
    no_header: bool,
}

impl CsvOptions {
    pub fn with_header(charset: Option<String>) -> Self {
        Self { charset, no_header: false }
    }

    pub fn header(&self) -> Option<Header> {
        self.no_header.then_some(Header::Absent)
    }

    pub fn read(&self, file: &Path) -> Result<Sheet> {
        Ok(Sheet::open(open(file)?, self.charset.as_deref().map(firstcome_sheet::charset).transpose()?)?)
    }

    /// Leaves the reading to the gateway.
    pub fn attach(&self, request: RequestBuilder, file: &Path, column: Option<&str>) -> Result<RequestBuilder> {
        let charset = self.charset.as_ref().map(|charset| format!("; charset={charset}")).unwrap_or_default();
        let header = if self.no_header { "; header=absent" } else { "" };
        Ok(with_file(request.query(&[("column", column)]), open(file)?, &format!("text/csv{charset}{header}")))
    }
}

pub fn with_file(request: RequestBuilder, file: std::fs::File, content_type: &str) -> RequestBuilder {
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK_BYTES);
    request.header("content-type", content_type).body(reqwest::Body::wrap_stream(chunks))
}

#[derive(clap::Args)]
pub struct Destination {
    /// The CSV file to write [default: -, which is standard output]
    #[arg(long, short)]
    pub output: Option<PathBuf>,
}

impl Destination {
    pub async fn export(self, api: &Api, path: &[&str]) -> Result<Exit> {
        self.export_where(api, path, &[]).await
    }

    /// A file gets its name only when it is whole.
    pub async fn export_where(self, api: &Api, path: &[&str], filters: &Filters<'_>) -> Result<Exit> {
        let request = api.request(Method::GET, path).query(filters);
        let Some(output) = self.output.filter(|output| !["-", "/dev/stdout"].map(Path::new).contains(&&**output))
        else {
            return download(api, request, tokio::io::stdout()).await;
        };
        let cannot_write = || format!("cannot write {}", output.display());
        // Renaming would replace a device or a pipe.
        if output.metadata().is_ok_and(|found| !found.is_file()) {
            return download(api, request, tokio::fs::File::create(&output).await.with_context(cannot_write)?).await;
        }
        let target = output.canonicalize().unwrap_or_else(|_| output.clone());
        let folder = target.parent().context("--output needs a file name")?;
        let partial = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
        download(api, request, tokio::fs::File::from_std(partial.reopen()?)).await?;
        partial.persist(&target)?;
        Ok(Exit::Success)
    }
}

async fn download(api: &Api, request: RequestBuilder, mut output: impl AsyncWrite + Unpin) -> Result<Exit> {
    let mut response = api.succeed(request.header("accept", "text/csv")).await?;
    while let Some(chunk) = response.chunk().await.context("the export was cut short")? {
        output.write_all(&chunk).await?;
    }
    output.flush().await?;
    Ok(Exit::Success)
}
