//! Helm's `# Source:` comments, and the templates that they name.

use serde_json::{Value, json};

use super::Folder;
use super::check::deployment;

pub(super) fn pod(name: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec: {{containers: [{{name: a}}]}}\n"
    )
}

pub(super) fn rendered(source: &str, name: &str) -> String {
    format!("---\n# Source: {source}\n{}", pod(name))
}

/// The chart `shop`, in a folder of another name. Its subcharts are unpacked, local and packaged.
pub(super) fn write_chart(folder: &Folder) {
    let dependencies = json!([
        {"name": "db", "alias": "orders"},
        {"name": "common", "repository": "file://../../lib"},
        {"name": "redis", "repository": "https://example.com"},
    ]);
    let chart = json!({"name": "shop", "dependencies": dependencies});
    folder.write("deploy/chart/Chart.yaml", chart.to_string());
    folder.write("deploy/chart/charts/database/Chart.yaml", "name: db");
    folder.write("lib/Chart.yaml", "name: common");
    for template in [
        "deploy/chart/templates/a b%20.yaml",
        "deploy/chart/charts/database/templates/x.yaml",
        "lib/templates/x.yaml",
    ] {
        folder.write(template, "{{ include \"pod\" . }}\n");
    }
}

/// The location of each workload, in the order of their names.
fn locations(answer: &Value) -> Vec<Value> {
    let workloads = answer["workloads"].as_array().unwrap().iter();
    workloads.map(|it| it["location"].clone()).collect()
}

fn files(folder: &Folder, input: impl AsRef<[u8]>) -> Vec<String> {
    let answer = folder.pipe(input, "check -f - -o json").json();
    let locations = locations(&answer).into_iter();
    locations
        .map(|it| it["file"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_comment_holds_for_its_own_document_alone() {
    let text = [
        rendered("shop/templates/a.yaml", "a"),
        format!("---\n{}", pod("b")),
        rendered(
            "shop/templates/a.yaml\n# Source: other/templates/x.yaml",
            "c",
        ),
        "data: |\n  ---\n  # Source: other/templates/x.yaml\n# Source: other/templates/x.yaml\n"
            .to_owned(),
        pod("d"),
        "---\n# Source: shop/templates/empty.yaml\n".to_owned(),
        format!("---\n{}", pod("e")),
        format!(
            "---\n# Source: shop/crds/list.yaml\nkind: List\nitems:\n- {}\n",
            pod("f").replace('\n', "\n  ")
        ),
    ]
    .concat();
    let (template, none) = ("shop/templates/a.yaml", "standard input");
    let expected = [template, none, template, none, none, "shop/crds/list.yaml"];
    let (folder, crlf) = (Folder::new(), text.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(
        format!("\u{feff}{crlf}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    for input in [text.into_bytes(), crlf.into_bytes(), utf16] {
        assert_eq!(files(&folder, input), expected);
    }
}

#[test]
fn a_text_that_is_parsed_in_pieces_keeps_its_comments() {
    let padding = format!("# {}\n", "x".repeat(2000)).repeat(70);
    let sources = Vec::from_iter((0..6).map(|number| format!("shop/templates/{number}.yaml")));
    let documents = sources.iter().enumerate();
    let documents = documents.map(|(number, it)| rendered(it, &format!("p{number}")) + &padding);
    assert_eq!(files(&Folder::new(), String::from_iter(documents)), sources);
}

#[test]
fn a_path_that_helm_would_not_write_is_ignored() {
    let folder = Folder::new();
    for source in [
        "/shop/templates/x.yaml",
        "../templates/x.yaml",
        "shop/templates/../../x.yaml",
        "shop/charts/../templates/x.yaml",
        "shop/templates/..\\x.yaml",
        "C:/templates/x.yaml",
        "https://example.com/templates/x.yaml",
        "shop/templates/",
    ] {
        assert_eq!(
            files(&folder, rendered(source, "a")),
            ["standard input"],
            "{source}"
        );
    }
}

#[test]
fn a_template_is_found_by_the_name_of_its_chart() {
    let folder = Folder::new();
    write_chart(&folder);
    let text = [
        rendered("shop/templates/a b%20.yaml", "a"),
        rendered("shop/charts/orders/templates/x.yaml", "b"),
        rendered("shop/charts/common/templates/x.yaml", "c"),
        rendered("shop/charts/redis/templates/x.yaml", "d"),
    ]
    .concat();
    assert_eq!(
        files(&folder, &text),
        [
            "deploy/chart/templates/a b%20.yaml",
            "deploy/chart/charts/database/templates/x.yaml",
            "lib/templates/x.yaml",
            "shop/charts/redis/templates/x.yaml",
        ]
    );
    assert_eq!(
        locations(&folder.pipe(&text, "check -f - -o json").json())[2],
        json!({
            "file": "lib/templates/x.yaml",
            "source": "shop/charts/common/templates/x.yaml",
            "rendered": {"file": "standard input", "line": 15},
        })
    );
    let said = folder.pipe(&text, "check -f -").stdout;
    assert!(said.contains("lib/templates/x.yaml)"), "{said}");

    folder.write("copy/Chart.yaml", "name: shop");
    folder.write("copy/templates/a b%20.yaml", "");
    assert_eq!(files(&folder, &text)[0], "shop/templates/a b%20.yaml");
}

#[test]
fn an_error_names_the_template() {
    let (folder, head) = (Folder::new(), "---\n# Source: shop/templates/web.yaml\n");
    let mut wrong = deployment("web", 1);
    wrong["spec"]["replicas"] = "six".into();
    (folder.pipe(format!("{head}{wrong}"), "check -f -"))
        .assert_refused(1, &["rendered from shop/templates/web.yaml"]);
    let both = "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: new}\n\
                spec: {minAvailable: 1, maxUnavailable: 1}\n";
    (folder.pipe(format!("{head}{both}"), "nodes -f shop.json --with -"))
        .assert_refused(1, &["shop/templates/web.yaml: PodDisruptionBudget"]);
}
