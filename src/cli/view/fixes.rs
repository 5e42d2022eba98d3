//! `-o fixes`: the replayed remedies as manifests, and in comments all that no manifest fixes.

use std::io::{self, Write};

use super::{Page, headline};
use crate::assess::{Change, Problem};
use crate::cli::answer::Answer;
use crate::cli::emit::manifests::ManifestFile;
use crate::wording::{at_most, counted, shell_word};

/// A list of problems is cut after this many.
const MOST_LISTED: usize = 30;

/// Where the manifests are to go.
#[derive(Default)]
pub(crate) struct Destination {
    /// Those that send a command to the same cluster.
    pub(crate) kubectl_flags: Vec<String>,
    /// Whether the answer is about manifests, and not about a cluster.
    pub(crate) is_files: bool,
    /// Whether objects are in `default` only because they name no namespace.
    pub(crate) has_guessed_namespace: bool,
}

pub(in crate::cli) fn write(answer: &Answer, page: &Page, out: &mut dyn Write) -> io::Result<()> {
    let assessment = answer.assessment;
    let further = assessment.with_fixes.iter().flat_map(|it| &it.further);
    let problems = assessment.counted().chain(further);
    let problems = Vec::from_iter(problems.filter(|it| is_shown(answer, it)));
    let changes = Change::all_for(problems.iter().copied());
    let file = &mut ManifestFile::new(out);
    head(answer, page, &changes, file)?;
    let mut explained: &[&Problem] = &[];
    for change in &changes {
        manifest(answer, change, explained, file)?;
        explained = &change.problems;
    }
    rest(answer, &problems, file)
}

fn is_shown(answer: &Answer, problem: &Problem) -> bool {
    answer.teams.shows(&problem.workload.namespace)
}

fn head(
    answer: &Answer,
    page: &Page,
    changes: &[Change],
    file: &mut ManifestFile,
) -> io::Result<()> {
    let assessment = answer.assessment;
    file.comment(&format!("Fixes for {}.", page.subject))?;
    if let Some(namespace) = answer.teams.namespace {
        file.comment(&format!(
            "Only the fixes for namespace {namespace} are here."
        ))?;
    }
    file.comment(&format!("Now: {}", headline::of(assessment, page)))?;
    match &assessment.with_fixes {
        _ if changes.is_empty() => file.comment("There is no manifest to apply.")?,
        Some(with_fixes) => {
            let after = headline::of(&with_fixes.after, &Page::default());
            file.comment(&format!("With this file: {after}"))?;
        }
        None => file.comment("Each fix was replayed alone. Try them together with --with.")?,
    }
    if let Some(why) = answer.why_incomplete() {
        file.comment(&format!("Incomplete, so fixes may be missing. {why}"))?;
    }
    let waived = assessment.problems.iter();
    let waived = waived.filter(|it| !it.counts_at_gate() && is_shown(answer, it));
    if let waived @ 1.. = waived.count() {
        let problems = counted(waived, "problem");
        file.comment(&format!(
            "Accepted or disposable, so not fixed: {problems}."
        ))?;
    }
    if changes.is_empty() {
        return Ok(());
    }
    file.comment("")?;
    file.comment(
        "Each manifest is a strategic merge patch, or a new object. In kustomize, the patches go \
         under patches, and the new objects under resources. What is left is at the end.",
    )?;
    if changes.iter().any(|it| !it.problems[0].clusters.is_empty()) {
        file.comment("A manifest is only for the clusters that it names, so take the others out.")?;
    }
    if answer.destination.is_files {
        return Ok(());
    }
    file.comment(
        "kubectl apply, with or without --server-side, takes a patch for the whole object: where \
         that was applied before, it fails or drops annotations. Save this as fixes.yaml, and run:",
    )?;
    file.command(&command(&answer.destination.kubectl_flags))
}

/// Creates each object, or patches the one that is there. No form of `kubectl apply` does that:
/// even with a field manager of its own, it takes over all that a client-side apply has set, and
/// removes what the manifest leaves out (`migrateToSSAIfNecessary` in kubectl's `apply.go`).
fn command(flags: &[String]) -> String {
    let flags = String::from_iter(flags.iter().map(|flag| format!(" {}", shell_word(flag))));
    format!(
        "kubectl create -f fixes.yaml --dry-run=client --validate=false \
         -o jsonpath='{{@}}{{\"\\n\"}}'{flags} | while read -r m; do \
         echo \"$m\" | kubectl create -f -{flags} 2>/dev/null || \
         echo \"$m\" | kubectl patch -f - -p \"$m\"{flags}; done"
    )
}

/// The problems that the manifest above has `explained` are only named.
fn manifest(
    answer: &Answer,
    change: &Change,
    explained: &[&Problem],
    file: &mut ManifestFile,
) -> io::Result<()> {
    file.begin_document()?;
    for &problem in &change.problems {
        if explained.iter().any(|&other| std::ptr::eq(other, problem)) {
            introduce(answer, problem, file)?;
            file.comment("This manifest belongs with the one above.")?;
        } else {
            explain(answer, problem, file)?;
        }
    }
    for problem in &change.overruled {
        let title = title(problem);
        file.comment(&format!(
            "{title} Its fix contradicts this one, so it is left out. Ask again with --with."
        ))?;
    }
    if change.manifest.is_new {
        file.comment("This is a new object.")?;
    }
    if let Some(advice) = change.manifest.manager {
        file.comment(advice)?;
    }
    let mut json = change.manifest.json();
    if answer.destination.has_guessed_namespace
        && change.manifest.key.namespace == "default"
        && let Some(metadata) = json["metadata"].as_object_mut()
    {
        metadata.remove("namespace");
    }
    file.manifest(&json)
}

/// `Stops: Deployment shop/web (BudgetNeverOpens).`
fn title(problem: &Problem) -> String {
    let possibly = if problem.possible { ", possibly" } else { "" };
    let (effect, workload, reason) = (problem.effect, &problem.workload, problem.finding.cause());
    let place = match at_most(usize::MAX, &problem.clusters).as_str() {
        "" => String::new(),
        clusters => format!(", in {clusters}"),
    };
    format!("{effect}{possibly}: {workload} ({reason}){place}.")
}

fn introduce(answer: &Answer, problem: &Problem, file: &mut ManifestFile) -> io::Result<()> {
    let workload = &problem.workload;
    match answer.teams.team_of(workload) {
        Some(team) => file.comment(&format!("Team: {team}"))?,
        None => file.comment(&format!("Team: namespace {}", workload.namespace))?,
    }
    file.comment(&title(problem))
}

fn explain(answer: &Answer, problem: &Problem, file: &mut ManifestFile) -> io::Result<()> {
    introduce(answer, problem, file)?;
    file.comment(&problem.finding.message)?;
    (problem.fix.iter()).try_for_each(|fix| file.comment(&fix.advice))
}

/// The problems that the manifests do not clear.
fn rest(answer: &Answer, problems: &[&Problem], file: &mut ManifestFile) -> io::Result<()> {
    let (assessment, destination) = (answer.assessment, &answer.destination);
    let flags = (!destination.is_files).then_some(&destination.kubectl_flags[..]);
    let (mut held_back, mut unfixed) = (Vec::new(), Vec::new());
    for &problem in problems {
        match &problem.fix {
            Some(fix) if fix.is_held_back => held_back.push(&problem.workload),
            Some(fix) if fix.needs_hand() => {
                file.section("Make these changes by hand, since no manifest can express them:")?;
                explain(answer, problem, file)?;
                (fix.steps_by_hand(flags)).try_for_each(|step| file.command(&step))?;
            }
            Some(_) => {}
            None => unfixed.push(problem),
        }
    }
    if !held_back.is_empty() {
        file.section(&format!(
            "Held back, since their added replicas together take room that the drain needs. Add \
             room, or ask for fewer with -n or --accept. These still go down: {}.",
            at_most(MOST_LISTED, held_back)
        ))?;
    }
    list("No fix was found for these:", &unfixed, file)?;
    let after = assessment
        .with_fixes
        .iter()
        .flat_map(|it| it.after.counted());
    let new = Vec::from_iter(after.filter(|it| it.is_new_since(assessment)));
    list("These appear once this file is applied:", &new, file)
}

fn list(heading: &str, problems: &[&Problem], file: &mut ManifestFile) -> io::Result<()> {
    if problems.is_empty() {
        return Ok(());
    }
    file.section(heading)?;
    for problem in problems.iter().take(MOST_LISTED) {
        file.item(&format!("{} {}", title(problem), problem.finding.remedy))?;
    }
    match problems.len().saturating_sub(MOST_LISTED) {
        0 => Ok(()),
        more => file.item(&format!("And {more} more, which -o text --all shows.")),
    }
}
