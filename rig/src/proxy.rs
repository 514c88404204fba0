//! A loopback TCP proxy that breaks a link in the ways that networks do.

use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Link {
    Sound,
    /// Sound, with each reply this late.
    Distant(Duration),
    /// No connection lasts.
    Cut,
    /// Requests arrive and are acted on. The connection breaks in place of a reply, at this chance.
    DropsReplies(f64),
}

pub struct Proxy {
    pub port: u16,
    target: watch::Sender<u16>,
    link: watch::Sender<Link>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(target: u16) -> Self {
        let port = firstcome_stack::free_port();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.unwrap();
        let (target, link) = (watch::Sender::new(target), watch::Sender::new(Link::Sound));
        let (targets, links) = (target.clone(), link.clone());
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, targets.subscribe(), links.subscribe()));
            }
        });
        Self { port, target, link, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// Breaks the connections that it has.
    pub fn point_at(&self, target: u16) {
        self.target.send_replace(target);
    }

    /// `url` with this proxy in place of its target.
    pub fn in_url(&self, url: &str) -> String {
        url.replace(&format!(":{}", *self.target.borrow()), &format!(":{}", self.port))
    }
}

async fn carry(
    mut client: TcpStream,
    mut target: watch::Receiver<u16>,
    link: watch::Receiver<Link>,
) -> std::io::Result<()> {
    let port = *target.borrow_and_update();
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let replies = async {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let length = from_server.read(&mut buffer).await?;
            let now = *link.borrow();
            match now {
                _ if length == 0 => return Ok(()),
                Link::DropsReplies(chance) if rand::random_bool(chance) => return Ok(()),
                Link::Distant(delay) => tokio::time::sleep(delay).await,
                _ => {}
            }
            to_client.write_all(&buffer[..length]).await?;
        }
    };
    let mut cut = link.clone();
    tokio::select! {
        biased;
        () = async { drop(cut.wait_for(|link| *link == Link::Cut).await) } => Ok(()),
        _ = target.changed() => Ok(()),
        carried = tokio::io::copy(&mut from_client, &mut to_server) => carried.map(drop),
        carried = replies => carried,
    }
}
