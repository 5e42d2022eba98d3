//! Holds a forecast against a recording. `docs/internals/accuracy.md` says what the counts mean.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};

use drainsight::api::{Confidence, DrainReportStatus, Eviction, Fate, Verdict};
use serde::Deserialize;
use serde_json::Value;

use crate::recording::{End, Observed, ObservedPod, ObservedWorkload, Rows};

/// Of one recording, or of several added up.
#[derive(Debug, Default)]
pub struct Score {
    pub recordings: usize,
    /// One for each pod. In a roll, one for each workload and one for where it stops.
    pub answers: usize,
    /// The answers that are only `Likely`.
    pub hedged: usize,
    pub misses: Vec<Miss>,
    /// What needs no forecasting and was wrong all the same: a STATUS, a flag, which pods there are.
    pub wrong_facts: Vec<String>,
    pub harmless: usize,
    pub called_safe: usize,
    pub false_safe: usize,
}

#[derive(Debug)]
pub struct Miss {
    /// A workload, as `Kind/namespace/name`, or `the roll`.
    pub subject: String,
    pub confidence: Confidence,
    pub difference: String,
}

/// What was said of one pod.
pub struct Answer {
    pub eviction: Eviction,
    pub fate: Fate,
    pub confidence: Confidence,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rehearsal {
    verdict: Verdict,
    confidence: Confidence,
    stops_at: Option<String>,
    workloads: Vec<RehearsedWorkload>,
}

#[derive(Deserialize)]
struct RehearsedWorkload {
    kind: String,
    namespace: String,
    name: String,
    outage: bool,
    end: End,
    confidence: Confidence,
}

impl Score {
    /// `output` is the JSON that Drainsight prints for [`Observed::arguments`].
    pub fn of(observed: &Observed, output: &Value) -> Self {
        let mut score = Self::default();
        let is_safe = match &observed.rows {
            Rows::Roll {
                stops_at,
                workloads,
            } => {
                let rehearsal = Rehearsal::deserialize(output).expect("a rehearsal");
                score.compare_roll(stops_at, workloads, &rehearsal);
                rehearsal.verdict == Verdict::Safe
            }
            Rows::Pods { pods, kubectl, .. } => {
                let statuses = statuses_in(output);
                let flags = kubectl.as_ref().map(|kubectl| &kubectl.required_flags);
                score.compare_reports(pods, flags, &statuses);
                (statuses.iter()).all(|status| status.verdict == Verdict::Safe)
            }
        };
        score.compare_verdict(observed, is_safe);
        score
    }

    pub fn right(&self) -> usize {
        self.answers - self.misses.len()
    }

    pub fn certain_misses(&self) -> usize {
        let is_certain = |miss: &&Miss| miss.confidence == Confidence::Certain;
        self.misses.iter().filter(is_certain).count()
    }

    /// Whether `Safe` and `Certain` meant what they promise, and every fact was right.
    pub fn keeps_promises(&self) -> bool {
        self.false_safe == 0 && self.certain_misses() == 0 && self.wrong_facts.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        self.recordings += other.recordings;
        self.answers += other.answers;
        self.hedged += other.hedged;
        self.misses.extend(other.misses);
        self.wrong_facts.extend(other.wrong_facts);
        self.harmless += other.harmless;
        self.called_safe += other.called_safe;
        self.false_safe += other.false_safe;
    }

    pub fn compare_verdict(&mut self, observed: &Observed, is_safe: bool) {
        self.recordings += 1;
        self.harmless += usize::from(!observed.did_harm());
        self.called_safe += usize::from(is_safe);
        self.false_safe += usize::from(is_safe && observed.did_harm());
    }

    /// A workload's replicas are interchangeable, so they are matched in any order.
    pub fn compare_pods(
        &mut self,
        pods: &[ObservedPod],
        answer_for: impl Fn(&ObservedPod) -> Answer,
    ) {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pod in pods {
            groups.entry(&pod.group).or_default().push(pod);
        }
        for (group, mut replicas) in groups {
            let mut answers: Vec<_> = replicas.iter().map(|pod| answer_for(pod)).collect();
            for answer in &answers {
                self.count(answer.confidence);
            }
            // A row that any fate would match must not take the answer that another row needs.
            replicas.sort_by_key(|pod| pod.fate.is_none());
            answers.sort_by_key(|answer| answer.confidence);
            replicas.retain(|pod| {
                let place = answers.iter().position(|answer| {
                    pod.eviction.is_none_or(|seen| seen == answer.eviction)
                        && pod.fate.is_none_or(|seen| seen == answer.fate)
                });
                place.map(|place| answers.remove(place)).is_none()
            });
            for (pod, answer) in replicas.into_iter().zip(answers) {
                self.misses.push(Miss {
                    subject: group.clone(),
                    confidence: answer.confidence,
                    difference: format!(
                        "was {} and {}, forecast {} and {}",
                        or_unseen(pod.eviction),
                        or_unseen(pod.fate),
                        answer.eviction,
                        answer.fate
                    ),
                });
            }
        }
    }

    fn compare_reports(
        &mut self,
        pods: &[ObservedPod],
        required_flags: Option<&BTreeSet<String>>,
        statuses: &[DrainReportStatus],
    ) {
        let flags = statuses.iter().flat_map(|status| &status.required_flags);
        if let Some(required) = required_flags {
            self.compare_fact("the flags", required, &flags.cloned().collect());
        }
        let rows = statuses.iter().flat_map(|status| &status.pods);
        let rows: BTreeMap<_, _> = rows
            .map(|row| (format!("{}/{}", row.namespace, row.name), row))
            .collect();
        let names: BTreeSet<_> = pods.iter().map(|pod| &pod.pod).collect();
        if !self.compare_fact("the pods", &names, &rows.keys().collect()) {
            return;
        }
        for pod in pods {
            let what = format!("STATUS of {}", pod.pod);
            self.compare_fact(&what, &pod.status, &rows[&pod.pod].status);
        }
        self.compare_pods(pods, |pod| Answer {
            eviction: rows[&pod.pod].eviction,
            fate: rows[&pod.pod].fate,
            confidence: rows[&pod.pod].confidence,
        });
    }

    fn compare_roll(
        &mut self,
        stops_at: &Option<String>,
        workloads: &[ObservedWorkload],
        rehearsal: &Rehearsal,
    ) {
        let mut compare = |subject: &str, was: String, forecast: String, confidence| {
            self.count(confidence);
            self.misses.extend((was != forecast).then(|| Miss {
                subject: subject.to_owned(),
                confidence,
                difference: format!("was {was}, forecast {forecast}"),
            }));
        };
        let progress = |stop: &Option<String>| match stop {
            Some(node) => format!("stopped at {node}"),
            None => "finished".to_owned(),
        };
        let (was, forecast) = (progress(stops_at), progress(&rehearsal.stops_at));
        compare("the roll", was, forecast, rehearsal.confidence);

        let state = |end: End, outage: bool| match outage {
            true => format!("{end:?} with an outage"),
            false => format!("{end:?} with no outage"),
        };
        for seen in workloads {
            let listed = (rehearsal.workloads.iter()).find(|row| {
                format!("{}/{}/{}", row.kind, row.namespace, row.name) == seen.workload
            });
            let (forecast, confidence) = match listed {
                Some(row) => (state(row.end, row.outage), row.confidence),
                None => (state(End::Running, false), rehearsal.confidence),
            };
            let was = state(seen.end, seen.outage);
            compare(&seen.workload, was, forecast, confidence);
        }
    }

    fn count(&mut self, confidence: Confidence) {
        self.answers += 1;
        self.hedged += usize::from(confidence == Confidence::Likely);
    }

    fn compare_fact<T: Debug + PartialEq>(&mut self, what: &str, seen: &T, said: &T) -> bool {
        if seen != said {
            let difference = format!("{what}: was {seen:?}, reported {said:?}");
            self.wrong_facts.push(difference);
        }
        seen == said
    }
}

/// Those of the reports that `forecast` printed.
pub fn statuses_in(output: &Value) -> Vec<DrainReportStatus> {
    let reports = output["items"].as_array().expect("a list of reports");
    let status = |report: &Value| DrainReportStatus::deserialize(&report["status"]);
    let statuses: Result<_, _> = reports.iter().map(status).collect();
    statuses.expect("a status in each report")
}

fn or_unseen(value: Option<impl Display>) -> String {
    value.map_or_else(|| "unseen".to_owned(), |value| value.to_string())
}
