//! Asks the program about each recording, prints each miss, and adds the scores up by set.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use drainsight::api::{Confidence, Eviction, Fate};
use harness::process::Run;
use harness::recording::{Observed, ObservedPod, Rows};
use harness::score::{Answer, Score};
use harness::tools::{drainsight, isolated};

use crate::drain::was_refused;

#[derive(Default)]
pub(crate) struct Scoreboard {
    sets: BTreeMap<String, Score>,
    /// Of `kubectl drain --dry-run=server`, for the fresh drains.
    kubectl: Score,
}

impl Scoreboard {
    pub(crate) fn add(&mut self, source: &str, folder: &Path) {
        let observed = Observed::read(folder);
        let score = ask(&observed, folder);
        let name = folder.file_name().unwrap_or_default().display();
        for miss in &score.misses {
            let (subject, difference) = (&miss.subject, &miss.difference);
            println!("{name}: {subject} {difference} ({})", miss.confidence);
        }
        for fact in &score.wrong_facts {
            println!("{name}: {fact}");
        }
        if score.false_safe > 0 {
            let harm = observed.harm.as_deref().unwrap_or("its rows show harm");
            println!("{name}: called Safe, but {harm}");
        }
        let kind = match &observed.rows {
            Rows::Roll { .. } => "upgrades",
            Rows::Pods { kubectl: None, .. } => "failures",
            Rows::Pods { .. } => "drains",
        };
        let set = self.sets.entry(format!("{source} {kind}")).or_default();
        set.add(score);
    }

    /// Scores the most generous reading of kubectl's dry run, beside `kubectl get pods`.
    pub(crate) fn add_kubectl(&mut self, folder: &Path) {
        let observed = Observed::read(folder);
        if let Rows::Pods {
            pods,
            kubectl: Some(kubectl),
            ..
        } = &observed.rows
        {
            let said = kubectl.dry_run_said.join("\n");
            self.kubectl
                .compare_pods(pods, |pod| reading_of(&said, pod));
            let mut answers = pods.iter().map(|pod| reading_of(&said, pod));
            let is_safe = answers.all(|a| a.eviction != Eviction::Blocked && a.fate != Fate::Lost);
            self.kubectl.compare_verdict(&observed, is_safe);
        }
    }

    pub(crate) fn keeps_promises(&self) -> bool {
        self.sets.values().all(Score::keeps_promises)
    }
}

fn ask(observed: &Observed, folder: &Path) -> Score {
    let mut command = isolated(drainsight());
    command
        .args(observed.arguments())
        .args(["-o", "json", "--complete", "-f"]);
    let run = command.arg(folder.join("cluster.json")).finish();
    match serde_json::from_str(&run.stdout) {
        Ok(output) => Score::of(observed, &output),
        Err(_) => Score {
            recordings: 1,
            wrong_facts: vec![format!("no forecast: {}", run.stderr.trim())],
            ..Score::default()
        },
    }
}

fn reading_of(dry_run: &str, pod: &ObservedPod) -> Answer {
    let (namespace, name) = pod.pod.split_once('/').expect("a namespace and a name");
    let warnings = dry_run.split([';', '\n']);
    let bare = warnings.filter_map(|warning| warning.split_once("declare no controller: "));
    let mut bare = bare.flat_map(|(_, names)| names.split(", "));
    let eviction = match dry_run.contains(&format!("evicting pod {} ", pod.pod)) {
        false => Eviction::Skipped,
        true if was_refused(namespace, name, dry_run) => Eviction::Blocked,
        true => Eviction::Allowed,
    };
    let fate = match pod.status.as_str() {
        _ if eviction == Eviction::Skipped => Fate::Stays,
        "Terminating" => Fate::Leaving,
        "Completed" | "Error" => Fate::Finished,
        _ if bare.any(|name| name == pod.pod) => Fate::Lost,
        _ => Fate::Moves,
    };
    Answer {
        eviction,
        fate,
        confidence: Confidence::Certain,
    }
}

/// The table in `docs/internals/accuracy.md`.
impl fmt::Display for Scoreboard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "\n| Set | Recordings | Right | False `Safe` | `Certain` and wrong | `Likely` | \
             Harmless and called `Safe` |\n|---|---|---|---|---|---|---|"
        )?;
        let kubectl = ("Fresh drains, by kubectl's dry run", &self.kubectl);
        let sets = self.sets.iter().map(|(name, score)| (name.as_str(), score));
        for (name, score) in sets.chain([kubectl]).filter(|(_, s)| s.recordings > 0) {
            let share = |part: usize| 100.0 * part as f64 / score.answers.max(1) as f64;
            let cells = [
                name.to_owned(),
                score.recordings.to_string(),
                format!(
                    "{} of {} ({:.1}%)",
                    score.right(),
                    score.answers,
                    share(score.right())
                ),
                format!("{} of {}", score.false_safe, score.called_safe),
                score.certain_misses().to_string(),
                format!("{} ({:.0}%)", score.hedged, share(score.hedged)),
                format!(
                    "{} of {}",
                    score.called_safe - score.false_safe,
                    score.harmless
                ),
            ];
            writeln!(out, "| {} |", cells.join(" | "))?;
        }
        Ok(())
    }
}
