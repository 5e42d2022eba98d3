//! `kubectl drainsight` against a real cluster.

mod certificates;
mod check;
mod connecting;
mod drains;
mod dry_run;
mod fleet;
mod k8s_drain;
mod playbook;
mod policies;
mod post_mortem;
mod protobuf;
mod remedies;
mod signing_in;
mod sources;
mod upgrade;
mod wait;
mod with;

use std::process::Command;

use harness::objects::{
    budget, daemon_set, deployment, job, local_volume, namespace, node, pod, stateful_set,
};
use harness::plane::Plane;
use harness::process::Run;
use serde_json::{Value, json};

/// In environments, arguments and annotations, from where it must never leak.
const SECRET: &str = "hunter2-planted";

/// `kubectl drainsight` with words that are separated by spaces.
fn plugin(plane: &Plane, words: &str) -> Command {
    let words: Vec<&str> = ["drainsight"].into_iter().chain(words.split(' ')).collect();
    let mut command = plane.kubectl_command(&words);
    command.current_dir(plane.dir()).env_remove("COLUMNS");
    command
}

#[track_caller]
fn answer(plane: &Plane, words: &str) -> Value {
    serde_json::from_str(&plugin(plane, &format!("{words} -o json")).succeed()).expect("JSON")
}

/// A control-plane node and four workers, with a pod for most of what a drain can do.
fn open_shop(plane: &Plane) {
    let role = "node-role.kubernetes.io/control-plane";
    let control = plane.create(
        node("control-1")
            .label(role, "")
            .spec(json!({"taints": [{"key": role, "effect": "NoSchedule"}]})),
    );
    for (name, pool) in [
        ("worker-1", "blue"),
        ("worker-2", "blue"),
        ("worker-3", "green"),
        ("worker-4", "green"),
    ] {
        plane.create(node(name).label("pool", pool));
    }
    plane.create(namespace("shop"));
    plane.create(namespace("ci").annotation("drainsight.io/disposable", "true"));

    let secrets =
        json!({"env": [{"name": "TOKEN", "value": SECRET}], "args": [SECRET], "command": [SECRET]});
    let etcd = pod("etcd")
        .namespace("kube-system")
        .annotation("kubernetes.io/config.mirror", "1");
    let elsewhere = [
        etcd.owned_by(&control).on("control-1"),
        pod("runner").namespace("ci").on("worker-4"),
    ];
    let in_shop = [
        daemon_set("logs"),
        deployment("web", 3)
            .container(secrets.clone())
            .on("worker-1"),
        budget("web", 1),
        stateful_set("db", 1).claim("db-data"),
        pod("debug")
            .container(secrets)
            .annotation("note", SECRET)
            .empty_dir("/scratch")
            .on("worker-1"),
        deployment("payments", 2).on("worker-2"),
        budget("payments", 0),
        job("report").on("worker-3"),
    ];
    let in_shop = in_shop.map(|object| object.namespace("shop"));
    for object in local_volume("db-data", "shop", "worker-1")
        .into_iter()
        .chain(in_shop)
        .chain(elsewhere)
    {
        plane.create(object);
    }
    plane.await_ready_pods("shop", "", 12);
    plane.await_ready_pods("ci", "", 1);
    plane.await_ready_pods("kube-system", "", 1);
    for (name, healthy) in [("web", 3), ("payments", 2)] {
        let path = format!("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/{name}");
        plane.await_object(&path, "in step", |budget| {
            budget["status"]["currentHealthy"] == healthy
        });
    }
}

/// That field of each item of a list.
fn each(list: &Value, field: &str) -> Value {
    Value::from_iter(list.as_array().unwrap().iter().map(|it| it[field].clone()))
}
