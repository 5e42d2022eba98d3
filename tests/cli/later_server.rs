//! A server from a later release, played by a stand-in since no real one sends unknown fields.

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

fn answer(mut stream: TcpStream, pod: &[u8]) {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request = String::from_iter(lines.take_while(|line| !line.is_empty()));
    let as_json = json!({"metadata": {"name": "json"}, "spec": {"newField": false}});
    let body = match (request.contains("/pods?"), request.contains("protobuf")) {
        (true, true) => [b"k8s\0", &field(2, &field(2, pod))[..]].concat(),
        (true, false) => json!({"items": [as_json]}).to_string().into(),
        _ => br#"{"items": []}"#.into(),
    };
    let status = if request.contains("/version") {
        403
    } else {
        200
    };
    let len = body.len();
    let head = format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {len}\r\n\r\n");
    stream
        .write_all(&[head.as_bytes(), &body].concat())
        .unwrap();
}

/// The pod that a snapshot holds, where protobuf has this spec and status.
fn pod_read(spec: &[u8], status: &[u8]) -> Value {
    let pod = [
        field(1, &field(1, b"protobuf")),
        field(2, spec),
        field(3, status),
    ]
    .concat();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(|it| answer(it.unwrap(), &pod)));
    let folder = Folder::new();
    let config = json!({"current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}]});
    folder.write("config", config.to_string());
    folder.run("snapshot --kubeconfig config").json()["items"][0].take()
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
