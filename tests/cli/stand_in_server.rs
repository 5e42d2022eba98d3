//! What no real server can be made to send: fields from a later release, a cache that lags, and a
//! list that expires at a chosen page.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value, json};

use super::Folder;

/// A protobuf field of under 128 bytes, with a number from 1 to 15.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
}

/// Field 1000, set to false.
const NEW_FIELD: &[u8] = &[0xc0, 0x3e, 0];

/// The pods that a snapshot holds, of a server that gives these answers to requests for pods.
fn pods_read(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Vec<Value> {
    let serve = move |mut stream: TcpStream| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let request = String::from_iter(lines.take_while(|line| !line.is_empty()));
        let (status, body) = match &request {
            it if it.contains("continue=expired") => (410, Vec::new()),
            it if it.contains("/pods?") => (200, answer(it)),
            it if it.contains("/version") => (403, Vec::new()),
            _ => (200, br#"{"items": []}"#.into()),
        };
        let len = body.len();
        let head =
            format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {len}\r\n\r\n");
        (stream.write_all(&[head.as_bytes(), &body].concat())).unwrap();
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    // An address with no scheme and no authority is plain HTTP.
    let server = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(|it| serve(it.unwrap())));
    let folder = Folder::new();
    let config = json!({"current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "users": [{"name": "a", "user": {"token": "secret"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}]});
    folder.write("config", config.to_string());
    let snapshot = folder.run("snapshot --kubeconfig config").json();
    snapshot["items"].as_array().unwrap().clone()
}

fn list(fields: &[Vec<u8>]) -> Vec<u8> {
    [b"k8s\0", &field(2, &fields.concat())[..]].concat()
}

/// The pod that a snapshot holds, where protobuf has this spec and status.
fn pod_read(spec: &[u8], status: &[u8]) -> Value {
    let name = field(1, &field(1, b"protobuf"));
    let pod = [name, field(2, spec), field(3, status)].concat();
    let as_json = json!({"metadata": {"name": "json"}, "spec": {"newField": false}});
    let mut pods = pods_read(move |request| match request.contains("protobuf") {
        true => list(&[field(2, &pod)]),
        false => json!({"items": [as_json]}).to_string().into(),
    });
    pods.remove(0)
}

#[test]
fn an_unknown_field_of_a_pod_spec_is_fetched_by_name() {
    for spec in [NEW_FIELD.to_vec(), field(2, NEW_FIELD)] {
        assert_eq!(
            pod_read(&spec, b"")["spec"]["unknownFields"],
            json!(["newField"])
        );
    }
    assert_eq!(pod_read(b"", NEW_FIELD)["metadata"]["name"], "protobuf");
    // So is anything else that makes no sense.
    assert_eq!(pod_read(b"", &[0x0a, 0x7f])["metadata"]["name"], "json");
}

#[test]
fn a_long_list_is_never_read_from_a_cache_that_may_lag() {
    let pod = |name| json!({"metadata": {"name": name, "resourceVersion": "7"}});
    let head = json!({"resourceVersion": "20", "continue": "next", "remainingItemCount": 50_000});
    let pods = pods_read(move |request| {
        assert!(!request.contains("resourceVersion"), "{request}");
        let page = if request.contains("continue=next") {
            json!({"items": [pod("b")]})
        } else {
            json!({"metadata": head, "items": [pod("a")]})
        };
        page.to_string().into()
    });
    let names = Vec::from_iter(pods.iter().map(|pod| &pod["metadata"]["name"]));
    assert_eq!(names, ["a", "b"]);
}

#[test]
fn a_list_that_expires_between_pages_is_read_afresh() {
    for expiries in [1, usize::MAX] {
        let lists = AtomicUsize::new(0);
        let pods = pods_read(move |request| {
            // The request for protobuf is followed by one for JSON.
            let tries = lists.fetch_add(1, Ordering::SeqCst) / 2;
            let page = if tries < expiries && request.contains("limit=") {
                let deleted_since = json!({"metadata": {"name": "deleted"}});
                json!({"metadata": {"continue": "expired"}, "items": [deleted_since]})
            } else {
                json!({"items": [{"metadata": {"name": "current"}}]})
            };
            page.to_string().into()
        });
        let names = Vec::from_iter(pods.iter().map(|pod| &pod["metadata"]["name"]));
        assert_eq!(names, ["current"]);
    }
}

#[test]
fn a_request_names_the_program_and_carries_no_token_over_plain_http() {
    let pods = pods_read(|request| {
        let user_agent = concat!("user-agent: drainsight/", env!("CARGO_PKG_VERSION"), " (");
        assert!(request.contains(user_agent), "{request}");
        assert!(!request.contains("secret"), "{request}");
        br#"{"items": [{"metadata": {"name": "a"}}]}"#.into()
    });
    assert_eq!(pods.len(), 1);
}
