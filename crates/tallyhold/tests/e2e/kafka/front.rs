//! TLS and SASL before a mock broker, which has neither.

use std::io::{Error, Read, Result, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD as BASE64;
use ring::{hmac, pbkdf2};

use super::broker::Broker;

pub const USER: &str = "app";
pub const PASSWORD: &str = "hunter2";

const SASL_HANDSHAKE: u8 = 17;
const API_VERSIONS: u8 = 18;
const SASL_AUTHENTICATE: u8 = 36;

/// Stands before each broker of a mock cluster, until it is dropped.
pub struct Front {
    pub address: String,
    shared: Arc<Shared>,
}

struct Shared {
    tls: Option<Arc<rustls::ServerConfig>>,
    /// With one, nothing passes before a login.
    mechanism: Option<&'static str>,
    /// Each broker, and what stands before it.
    routes: Vec<(SocketAddr, SocketAddr)>,
    logins_tried: AtomicUsize,
    is_closed: AtomicBool,
}

impl Front {
    pub fn new(
        broker: &Broker,
        tls: Option<Arc<rustls::ServerConfig>>,
        mechanism: Option<&'static str>,
    ) -> Self {
        let listen = |it: &str| (it.parse().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let doors: Vec<(SocketAddr, _)> = broker.address.split(',').map(listen).collect();
        let routes = doors.iter().map(|(inner, it)| (*inner, it.local_addr().unwrap())).collect();
        let (logins_tried, is_closed) = Default::default();
        let shared = Arc::new(Shared { tls, mechanism, routes, logins_tried, is_closed });
        for (inner, listener) in doors {
            let shared = shared.clone();
            std::thread::spawn(move || {
                let clients = listener.incoming().flatten();
                for client in clients.take_while(|_| !shared.is_closed.load(SeqCst)) {
                    let shared = shared.clone();
                    std::thread::spawn(move || shared.accept(client, inner));
                }
            });
        }
        Self { address: shared.routes[0].1.to_string(), shared }
    }

    #[cfg(feature = "kafka-tls")]
    pub fn logins_tried(&self) -> usize {
        self.shared.logins_tried.load(SeqCst)
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        self.shared.routes.iter().for_each(|(_, outer)| drop(TcpStream::connect(outer)));
    }
}

fn receive(stream: &mut impl Read) -> Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    // The start of a TLS handshake reads as such a length.
    if length[0] != 0 {
        return Err(Error::other("this is not Kafka's protocol"));
    }
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).map(|()| frame)
}

/// Bytes behind their length, as both a frame and a field of bytes are.
fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

impl Shared {
    fn accept(&self, client: TcpStream, inner: SocketAddr) -> Result<()> {
        client.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return self.serve(client, inner) };
        let connection = rustls::ServerConnection::new(tls.clone()).unwrap();
        self.serve(rustls::StreamOwned::new(connection, client), inner)
    }

    /// A request begins with its kind, its version, its number and the client's name.
    fn serve(&self, mut client: impl Read + Write, inner: SocketAddr) -> Result<()> {
        let mut broker = TcpStream::connect(inner)?;
        let mut login = self.mechanism.map(|mechanism| Login { mechanism, begun: None });
        loop {
            let request = receive(&mut client)?;
            let (number, body) = (&request[4..8], &request[10 + usize::from(request[9])..]);
            let reply = match (request[1], &mut login) {
                (SASL_HANDSHAKE, Some(Login { mechanism, .. })) => {
                    assert_eq!(&body[2..], mechanism.as_bytes());
                    // No error, and a list of that one mechanism.
                    [number, &[0, 0, 0, 0, 0, 1], body].concat()
                }
                (SASL_AUTHENTICATE, Some(under_way)) => {
                    self.logins_tried.fetch_add(1, SeqCst);
                    match under_way.answer(str::from_utf8(&body[4..]).unwrap()) {
                        Some((answer, is_done)) => {
                            login.take_if(|_| is_done);
                            [number, &[0, 0, 0xff, 0xff], &sized(answer.as_bytes())].concat()
                        }
                        // SASL_AUTHENTICATION_FAILED, and its message.
                        None => [number, &[0, 58, 0, 14], b"wrong password", &sized(b"")].concat(),
                    }
                }
                (API_VERSIONS, _) | (_, None) => {
                    broker.write_all(&sized(&request))?;
                    self.amend(request[1], receive(&mut broker)?)
                }
                _ => return Err(Error::other("a request came before the login")),
            };
            client.write_all(&sized(&reply))?;
        }
    }

    /// Has a broker's reply offer SASL, and name the front wherever it names a broker.
    fn amend(&self, kind: u8, mut reply: Vec<u8>) -> Vec<u8> {
        // The mock refuses the newest version of this request, and answers the first.
        if kind == API_VERSIONS && reply[4..6] == [0, 0] {
            reply[9] += 2;
            reply.splice(10..10, [0, SASL_HANDSHAKE, 0, 0, 0, 1, 0, SASL_AUTHENTICATE, 0, 0, 0, 0]);
        }
        let wire = |it: &SocketAddr| [&b"127.0.0.1\0\0"[..], &it.port().to_be_bytes()].concat();
        for (inner, outer) in self.routes.iter().map(|(inner, outer)| (wire(inner), wire(outer))) {
            while let Some(at) = reply.windows(inner.len()).position(|bytes| bytes == inner) {
                reply[at..at + outer.len()].copy_from_slice(&outer);
            }
        }
        reply
    }
}

/// The server's side of PLAIN (RFC 4616) or SCRAM (RFC 5802).
struct Login {
    mechanism: &'static str,
    /// SCRAM's first message, without its header, and the answer to it.
    begun: Option<String>,
}

impl Login {
    /// The answer to a message, and whether the client is in. `None` refuses it.
    fn answer(&mut self, message: &str) -> Option<(String, bool)> {
        let (salt, rounds) = (b"salt", NonZeroU32::new(4096).unwrap());
        let (derivation, algorithm) = match self.mechanism {
            "SCRAM-SHA-256" => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            "SCRAM-SHA-512" => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
            _ => {
                return (message == format!("\0{USER}\0{PASSWORD}")).then(|| (String::new(), true));
            }
        };
        let Some(begun) = self.begun.take() else {
            let nonce = message.strip_prefix(&format!("n,,n={USER},r="))?;
            let answer = format!("r={nonce}more,s={},i={rounds}", BASE64.encode(salt));
            self.begun = Some(format!("{},{answer}", &message[3..]));
            return Some((answer, false));
        };
        let (last, proof) = message.split_once(",p=")?;
        let (exchange, digest) = (format!("{begun},{last}"), algorithm.digest_algorithm());
        let mut salted = vec![0; digest.output_len()];
        pbkdf2::derive(derivation, rounds, salt, PASSWORD.as_bytes(), &mut salted);
        let sign = |key: &[u8], text: &str| {
            hmac::sign(&hmac::Key::new(algorithm, key), text.as_bytes()).as_ref().to_vec()
        };
        let client_key = sign(&salted, "Client Key");
        let signature = sign(ring::digest::digest(digest, &client_key).as_ref(), &exchange);
        let expected = Vec::from_iter(client_key.iter().zip(signature).map(|(key, it)| key ^ it));
        let verifier = BASE64.encode(sign(&sign(&salted, "Server Key"), &exchange));
        (proof == BASE64.encode(expected)).then(|| (format!("v={verifier}"), true))
    }
}
