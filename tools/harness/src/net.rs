//! Loopback ports, plain HTTP, a proxy, and a relay that can misbehave.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// A TCP port that no other test, in this process or another, will pick until it is dropped.
///
/// It lies below the range from which the kernel picks ports, and the claim is the UDP port of
/// the same number, so it stays ours while its server restarts. Prints as `127.0.0.1:PORT`.
pub struct Port {
    pub address: SocketAddr,
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        let attempt = |_| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(20_000..30_000)));
            let claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok()?;
            Some(Self {
                address,
                _claim: claim,
            })
        };
        (0..1000)
            .find_map(attempt)
            .expect("a free port on loopback")
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

/// The status code and body of a GET. HTTP/1.0 keeps the body in one piece.
pub fn http_get(address: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
    let reply = io::read_to_string(stream)?;
    let parsed = reply
        .split_once("\r\n\r\n")
        .and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned())));
    parsed.ok_or_else(|| io::Error::other(format!("not an HTTP reply: {reply:?}")))
}

/// A TCP relay in front of a server, to count its bytes, or to stall or cut its connections.
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<RelayState>,
}

#[derive(Default)]
struct RelayState {
    stalled: AtomicBool,
    closed: AtomicBool,
    bytes: AtomicU64,
    streams: Mutex<Vec<Arc<TcpStream>>>,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let address = listener.local_addr().expect("a bound port");
        let state = Arc::<RelayState>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.closed.load(SeqCst) {
                    break;
                }
                if let Ok(server) = TcpStream::connect(server) {
                    let (client, server) = (Arc::new(client), Arc::new(server));
                    shared.forward(client.clone(), server.clone());
                    shared.forward(server, client);
                }
            }
        });
        Self { address, state }
    }

    /// Holds back every byte, on old and new connections alike, without closing any.
    pub fn stall(&self) {
        self.state.stalled.store(true, SeqCst);
    }

    pub fn resume(&self) {
        self.state.stalled.store(false, SeqCst);
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        for stream in self.state.streams.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Bytes relayed so far, both ways.
    pub fn bytes(&self) -> u64 {
        self.state.bytes.load(SeqCst)
    }
}

impl RelayState {
    fn forward(self: &Arc<Self>, from: Arc<TcpStream>, to: Arc<TcpStream>) {
        let _ = to.set_nodelay(true);
        self.streams.lock().unwrap().push(from.clone());
        let state = self.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = (&*from).read(&mut buffer) {
                while state.stalled.load(SeqCst) {
                    thread::sleep(Duration::from_millis(20));
                }
                state.bytes.fetch_add(length as u64, SeqCst);
                if (&*to).write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
            state
                .streams
                .lock()
                .unwrap()
                .retain(|open| !Arc::ptr_eq(open, &from));
        });
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.closed.store(true, SeqCst);
        self.cut();
        self.resume();
        // Wakes the listener, which then sees that it is closed.
        let _ = TcpStream::connect(self.address);
    }
}

/// Serves one CONNECT after another, all to `server`, and gives its own URL.
pub fn proxy_to(server: SocketAddr) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let tunnel = move |mut client: TcpStream| -> io::Result<u64> {
        let mut request = BufReader::new(client.try_clone()?);
        (&mut request)
            .lines()
            .map_while(Result::ok)
            .find(String::is_empty);
        let mut upstream = TcpStream::connect(server)?;
        let mut downstream = upstream.try_clone()?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        thread::spawn(move || io::copy(&mut request, &mut upstream));
        io::copy(&mut downstream, &mut client)
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || tunnel(client));
        }
    });
    url
}
