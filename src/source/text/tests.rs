use serde_json::{Value, json};

use super::{Item, TextError, read};

fn objects(text: impl AsRef<[u8]>) -> Result<Vec<(String, Value)>, String> {
    let mut found = Vec::new();
    let end = read(text.as_ref(), &mut |item: Item<'_>| {
        let kind = item.type_name.kind.as_deref().unwrap_or("?").to_owned();
        found.push(match TextError::in_syntax(item.json, item.place) {
            Some(error) => Err(error),
            None => Ok((kind, serde_json::from_slice(item.json).unwrap())),
        });
    });
    let all = found.into_iter().chain(end.err().map(Err));
    all.map(|it| it.map_err(|error| error.to_string()))
        .collect()
}

fn kinds(text: &str) -> Vec<String> {
    let objects = objects(text).unwrap();
    objects.into_iter().map(|(kind, _)| kind).collect()
}

#[test]
fn items_take_their_kind_from_a_typed_list_wherever_it_stands() {
    let items = r#""items": [{"metadata": {}}, null, {"spec": {"kind": "x"}, "kind": "Node"}]"#;
    for (list, wanted) in [
        (r#"{"kind": "PodList", ITEMS}"#, ["Pod", "Node"]),
        (r#"{ITEMS, "kind": "PodList"}"#, ["Node", "Pod"]),
        (r#"[[{ITEMS, "kind": "List"}]]"#, ["Node", "?"]),
    ] {
        assert_eq!(kinds(&list.replace("ITEMS", items)), wanted);
    }
    assert_eq!(kinds(r#"{"kind": "PodList", "items": null}"#), [""; 0]);
}

#[test]
fn items_that_wait_for_their_kind_can_outgrow_memory() {
    let item = json!({"metadata": {"name": "x".repeat(300_000)}});
    let list = json!({"items": vec![&item; 40], "kind": "PodList"});
    assert_eq!(
        objects(list.to_string()).unwrap(),
        vec![("Pod".to_owned(), item); 40]
    );
}

#[test]
fn appended_outputs_are_read_in_turn() {
    let logs = "==== START logs for container a of pod b/c ====\n{\"kind\": \"Log\n==== END logs for container a of pod b/c ====\n";
    assert_eq!(
        kinds(&format!(
            "{{\"kind\":\"A\"}}\u{feff}{{\"kind\":\"B\"}}\n{logs}{{\"kind\":\"C\"}}"
        )),
        ["A", "B", "C"]
    );
    assert_eq!(
        kinds("---\n# none\n---\napiVersion: v1\nkind: A\napiVersion: v1\nkind: B\n---\n"),
        ["A", "B"]
    );
    assert_eq!(
        kinds(&"apiVersion: v1\nitems:\n- kind: A\nkind: List\n".repeat(2)),
        ["A", "A"]
    );
}

#[test]
fn yaml_scalars_anchors_and_merges_keep_their_meaning() {
    let yaml = "kind: A\nbase: &b {x: 1, y: '2', z: ~}\nmerged:\n  x: 0.5\n  <<: *b\ntexts: [1e3, 1.10, no, !!str 7, é]\n5: |\n  a\"b\n";
    let expected = json!({
        "kind": "A", "base": {"x": 1, "y": "2", "z": null}, "merged": {"x": 0.5, "y": "2", "z": null},
        "texts": ["1e3", "1.10", "no", "7", "é"], "5": "a\"b\n",
    });
    assert_eq!(objects(yaml).unwrap()[0].1, expected);
    assert_eq!(kinds("{kind: A}"), ["A"]);
    assert_eq!(
        objects("ip: ***HIDDEN***:80\n").unwrap()[0].1,
        json!({"ip": "***HIDDEN***:80"})
    );
}

#[test]
fn errors_name_the_place_and_quote_nothing() {
    for (text, message) in [
        (
            "{\"items\": [\n {\"a\": hunter2}]}",
            "line 2, column 8: expected value",
        ),
        (
            "{\"items\": [\n {\"a\": {\"b\": \"hunter2, \"c\": 1}}]}",
            "line 2, column 25: expected `,` or `}`",
        ),
        (
            "{\"items\": [\n {}\n {}]}",
            "line 3, column 2: expected `,` or `]`",
        ),
        ("{\"items\": [{},]}", "line 1, column 15: expected a value"),
        (
            "{\"items\": [], \"kind\": hunter2}",
            "line 1, column 23: expected value",
        ),
        (
            "{\"items\": [\n {\"a\": \"hunter2",
            "line 2, column 16: the input is cut short",
        ),
        (
            "{} hunter2",
            "line 1, column 4: expected a Kubernetes object or list",
        ),
        (
            "apiVersion: v1\nitems:\n- kind: Pod\n",
            "line 4: the input is cut short: its list has no kind",
        ),
        (
            "a: 1\nb: hunter2: c\n",
            "line 2, column 11: mapping values are not allowed in this context",
        ),
    ] {
        assert_eq!(objects(text).unwrap_err(), message, "{text}");
    }
}

#[test]
fn a_list_cut_anywhere_is_refused() {
    let json = r#"{"apiVersion": "v1", "items": [{"kind": "Pod", "n": 12}], "kind": "List"}"#;
    let yaml = "apiVersion: v1\nitems:\n- kind: Pod\n  n: 12\nkind: List";
    for (text, from) in [(json, 1), (yaml, 23)] {
        for end in from..text.len() {
            assert!(objects(&text[..end]).is_err(), "{}", &text[..end]);
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut laughs = String::from("a0: &a0 [lol]\n");
    for level in 1..12 {
        laughs += &format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{}, ", level - 1).repeat(9)
        );
    }
    for text in [
        laughs,
        "[".repeat(100_000),
        "{\"a\":".repeat(100_000),
        "- ".repeat(100_000),
    ] {
        let error = objects(text).unwrap_err();
        assert!(error.contains("limit"), "{error}");
    }
}
