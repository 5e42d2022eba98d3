//! What a failed creation means, in words that are fit to print.

use std::cmp::Reverse;

use serde_json::Value;

use super::{Failure, list};
use crate::forecast::Admission;

const HIDDEN: &str = "[hidden]";
/// A policy can quote a whole object.
const MOST_CHARACTERS: usize = 600;
/// Anything shorter is hidden only as a word of its own, or a value of `1` would garble the rest.
const TELLING_LENGTH: usize = 6;

/// What policies say that reserve the creation of pods to controllers.
const ABOUT_CREATOR: [&str; 9] = [
    "cannot set an ownerref",
    "only controllers",
    "only by controllers",
    "by a controller",
    "pods directly",
    "created directly",
    "direct pod creation",
    "created by hand",
    "created manually",
];

/// Whether authorization refused the user, as opposed to admission refusing the pod.
pub(super) fn is_denial(code: u16, message: &str) -> bool {
    let why = message.split_once(" is forbidden: ").map(|(_, why)| why);
    code == 403 && why.is_some_and(|why| why.starts_with("User \"") && why.contains("\" cannot "))
}

/// Whether admission objects to who creates the pod, and so would let its controller do that.
pub(super) fn is_about_user(message: &str, user: Option<&str>) -> bool {
    // GKE signs every refusal with the user's name.
    let message = message.split("Requested by user").next().unwrap_or(message);
    // The names of the pod, the webhook and the policy come first.
    let why = ["denied the request", "denied request", "is forbidden"]
        .iter()
        .find_map(|lead| Some(message.split_once(lead)?.1))
        .unwrap_or(message);
    let lower = why.to_lowercase();
    let is_in_name = |letter: char| letter.is_alphanumeric() || "-_.:@/".contains(letter);
    let words = why.split(|letter| !is_in_name(letter));
    let mut words = words.map(|word| word.trim_end_matches(['.', ':']));
    // A name as plain as `admin` may be meant as a word.
    let is_named = |user: &str| {
        let is_plain = user.chars().all(char::is_alphabetic);
        let as_user =
            ["user ", "user \"", "user '"].map(|lead| format!("{lead}{}", user.to_lowercase()));
        words.any(|word| word == user) && (!is_plain || as_user.iter().any(|it| lower.contains(it)))
    };
    ABOUT_CREATOR.iter().any(|phrase| lower.contains(phrase)) || user.is_some_and(is_named)
}

/// No environment value or argument of `pods` is left in the result.
pub(super) fn read(code: u16, message: &str, pods: &[&Value]) -> Result<Admission, Failure> {
    if let Some(over_quota) = over_quota(message) {
        return Ok(over_quota);
    }
    let says = |words| message.contains(words);
    let is_refusal = match code {
        // A webhook chooses its own code.
        _ if says("denied the request") || says("failed calling webhook") => true,
        _ if says("does not support dry run") || says("status unknown for quota") => false,
        code => matches!(code, 400 | 403 | 413 | 422),
    };
    // The server makes up a new name each time, which says nothing.
    let words = match message.split_once("\" is forbidden: ") {
        Some((subject, words))
            if subject.starts_with("pods \"") && subject.rfind(' ') == Some(4) =>
        {
            words
        }
        _ => message,
    };
    match is_refusal {
        true => Ok(Admission::Refused(redacted(words, pods))),
        false => Err(Failure::Other(redacted(words, pods))),
    }
}

/// `pods "a" is forbidden: exceeded quota: q, requested: cpu=1,pods=1, used: ...`
fn over_quota(message: &str) -> Option<Admission> {
    let (_, why) = message
        .strip_prefix("pods ")?
        .split_once("is forbidden: ")?;
    let (quota, rest) = why
        .strip_prefix("exceeded quota: ")?
        .split_once(", requested: ")?;
    let requested = rest.split_once(", used: ")?.0.split(',').map(|line| {
        let (resource, amount) = line.split_once('=')?;
        Some((resource.to_owned(), amount.parse().ok()?))
    });
    Some(Admission::OverQuota {
        quota: quota.to_owned(),
        requested: requested.collect::<Option<_>>()?,
    })
}

fn redacted(message: &str, pods: &[&Value]) -> String {
    let mut values = Vec::new();
    pods.iter()
        .for_each(|pod| collect_private(&pod["spec"], &mut values));
    let mut forms = Vec::new();
    for value in values {
        // A policy may quote it with escapes, or only a part, such as what follows `--password=`.
        let quoted = Value::from(value).to_string();
        forms.extend([value, &quoted[1..quoted.len() - 1]].map(str::to_owned));
        forms.extend(value.split_once('=').map(|(_, part)| part.to_owned()));
        let parts = value.split(|c: char| c.is_whitespace() || "=:@,;&<>\"'".contains(c));
        forms.extend(
            parts
                .filter(|part| part.len() >= TELLING_LENGTH)
                .map(str::to_owned),
        );
    }
    forms.retain(|form| !form.trim().is_empty());
    forms.sort_by_key(|form| Reverse(form.len()));

    let (mut shown, mut rest) = (String::new(), message);
    while let Some(next) = rest.chars().next() {
        let is_here = |form: &&String| {
            rest.strip_prefix(form.as_str()).is_some_and(|after| {
                form.len() >= TELLING_LENGTH
                    || !(shown.ends_with(char::is_alphanumeric)
                        || after.starts_with(char::is_alphanumeric))
            })
        };
        let hidden = forms.iter().find(is_here).map(String::len);
        let (taken, after) = rest.split_at(hidden.unwrap_or(next.len_utf8()));
        shown.push_str(hidden.map_or(taken, |_| HIDDEN));
        rest = after;
    }
    let line = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{} [cut]", &line[..end]),
        None => line,
    }
}

/// Environment values, arguments and commands, those of probes and hooks too.
fn collect_private<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        let items = list(inner).iter();
        match key.as_str() {
            "args" | "command" => found.extend(items.filter_map(Value::as_str)),
            "env" | "httpHeaders" => found.extend(items.filter_map(|item| item["value"].as_str())),
            _ => items
                .chain([inner])
                .for_each(|item| collect_private(item, found)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_hidden_however_they_are_quoted() {
        let pod = json!({"spec": {"containers": [{
            "env": [{"value": "1"}, {"value": "a\"b\nc"}, {"value": "db://me:hunter22@host"}],
            "args": ["--pin=42"],
            "livenessProbe": {"exec": {"command": ["check-it"]}},
        }]}});
        assert_eq!(
            redacted(
                "rule v1:\n 1, \"a\\\"b\\nc\", xhunter22, 42, check-it",
                &[&pod]
            ),
            "rule v1: [hidden], \"[hidden]\", x[hidden], [hidden], [hidden]"
        );
    }

    #[test]
    fn a_refusal_of_the_user_is_told_from_one_of_the_pod() {
        for (user, why, is_of_user) in [
            (
                "kim@example.com",
                "kim@example.com may not create pods.",
                true,
            ),
            ("admin", "user \"admin\" may not run pods here", true),
            ("admin", "Only controllers create pods", true),
            ("admin", "images need a signature; ask an admin", false),
            ("kim@example.com", "it must run as a non-root user", false),
            (
                "kim@example.com",
                "no hostPath. Requested by user: 'kim@example.com'",
                false,
            ),
        ] {
            let message = format!("admission webhook \"a\" denied the request: {why}");
            assert_eq!(is_about_user(&message, Some(user)), is_of_user, "{why}");
        }
    }

    #[test]
    fn a_server_in_trouble_has_refused_nothing() {
        let is_refused =
            |code, message| matches!(read(code, message, &[]), Ok(Admission::Refused(_)));
        assert!(is_refused(
            500,
            "Internal error occurred: failed calling webhook \"a\""
        ));
        assert!(!is_refused(500, "etcdserver: request timed out"));
        assert!(!is_refused(
            400,
            "admission webhook \"a\" does not support dry run"
        ));
    }
}
