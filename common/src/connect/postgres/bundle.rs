//! Lets `sslrootcert` name a bundle, as it may for psql. sqlx reads only a file's first certificate.

use openssl::ssl::{SslConnector, SslMethod};
use openssl::x509::X509;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::CONNECT_TIMEOUT;
use crate::{Result, Server};

/// PostgreSQL's SSLRequest message.
const ASK_FOR_TLS: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// Narrows a bundle to the one of its certificates that the server's leads to. sqlx then verifies as usual.
pub(super) async fn with_the_servers_root(options: PgConnectOptions) -> Result<PgConnectOptions> {
    let url = options.to_url_lossy();
    let file = url.query_pairs().find(|(name, _)| name == "sslrootcert").map(|(_, file)| file.into_owned());
    let verifies = matches!(options.get_ssl_mode(), PgSslMode::VerifyCa | PgSslMode::VerifyFull);
    let pem = file.filter(|_| verifies).and_then(|file| std::fs::read(file.trim_start_matches("file: ")).ok());
    let bundle = pem.and_then(|pem| X509::stack_from_pem(&pem).ok()).filter(|bundle| bundle.len() > 1);
    let Some(bundle) = bundle else { return Ok(options) };
    let root = root_of_server(&options, bundle).await.map_err(|cause| Server::Postgres.unusable(cause))?;
    Ok(options.ssl_root_cert_from_pem(root))
}

async fn root_of_server(
    options: &PgConnectOptions,
    bundle: Vec<X509>,
) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    let host = options.get_host().to_owned();
    let mut stream = TcpStream::connect((&*host, options.get_port())).await?;
    stream.write_all(&ASK_FOR_TLS).await?;
    if stream.read_u8().await? != b'S' {
        return Err("the server does not offer TLS".into());
    }
    let stream = stream.into_std()?;
    stream.set_nonblocking(false).and(stream.set_read_timeout(Some(CONNECT_TIMEOUT)))?;
    let handshake = move || {
        let mut connector = SslConnector::builder(SslMethod::tls_client())?;
        bundle.into_iter().try_for_each(|root| connector.cert_store_mut().add_cert(root))?;
        let session = connector.build().configure()?.verify_hostname(false).connect(&host, stream)?;
        let root = session.ssl().verified_chain().and_then(|chain| chain.iter().next_back());
        Ok(root.ok_or("the server sent no certificate")?.to_pem()?)
    };
    tokio::task::spawn_blocking(handshake).await?
}
