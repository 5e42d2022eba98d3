//! What no real server can be made to send: fields from a later release, and a cache that lags.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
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
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(|it| serve(it.unwrap())));
    let folder = Folder::new();
    let config = json!({"current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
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
