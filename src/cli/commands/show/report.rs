//! `show NAME`: one report, a record or a preview, as it is stored.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::stored::{as_shown, nodes_of};
use super::{View, watch};
use crate::api::{DrainReport, DrainReportStatus, Gap};
use crate::assess::{Assessment, Evidence};
use crate::cli::answer::Answer;
use crate::cli::freshness;
use crate::cli::output::{self, List};
use crate::cli::post_mortem::Source;
use crate::cli::view::{self, reports::Stored};
use crate::source::live::Live;
use crate::wording::nearest;

pub(super) fn show_live(live: &Live, name: &str, view: &View) -> Result<ExitCode> {
    let origin = format!("cluster {}", live.name);
    let api: Api<DrainReport> = Api::all(live.client.clone());
    let found = live
        .call(api.get_opt(name))
        .with_context(|| format!("cannot read reports in {origin}"))?;
    let Some(report) = found else {
        let known = live.call(api.list_metadata(&ListParams::default()));
        let known = known.with_context(|| super::stored::cannot_list(&origin))?;
        if view.args.watch {
            output::note(&format!("Waiting for report {name} in {origin}."));
            return watch::follow(live, name, &origin, view);
        }
        let names = known
            .iter()
            .filter_map(|report| report.metadata.name.as_deref());
        bail!(
            "there is no report {name} in {origin}{}",
            nearest(name, names)
        );
    };
    if view.args.watch {
        watch::follow(live, name, &origin, view)
    } else {
        let doubt = live.run(freshness::operator_doubt(live, &report));
        show_once(&as_shown(report, doubt), &origin, view)
    }
}

pub(super) fn show_saved(source: &Source, name: &str, view: &View) -> Result<ExitCode> {
    let (reports, origin) = (&source.reports, &source.origin);
    let Some(report) = reports.iter().rfind(|report| report.name_any() == name) else {
        let hint = nearest(name, source.report_names());
        bail!("there is no report {name} in {origin}{hint}");
    };
    show_once(report, origin, view)
}

fn show_once(report: &DrainReport, origin: &str, view: &View) -> Result<ExitCode> {
    let assessment = judge(report, view);
    let answer = view.answer(&assessment);
    output::print(|out| write(report, &answer, origin, view, out))?;
    answer.exit_code()
}

pub(super) fn judge(report: &DrainReport, view: &View) -> Assessment {
    let Some(status) = &report.status else {
        let mut evidence = Evidence::default();
        evidence.gaps.insert(Gap::new(
            "DrainReport",
            format!(
                "Report {} has no status yet. Is the operator running?",
                report.name_any()
            ),
            "Nothing is judged.",
        ));
        return evidence.judge(view.policy);
    };
    let nodes = nodes_of(report);
    Evidence::of_status(&nodes, status)
        .with_stored_verdict(&nodes, status)
        .judge(view.policy)
}

pub(super) fn write(
    report: &DrainReport,
    answer: &Answer,
    origin: &str,
    view: &View,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (reports, no_status) = ([report], DrainReportStatus::default());
    let stored = Stored {
        report,
        status: report.status.as_ref().unwrap_or(&no_status),
        origin,
        kubectl_flags: &view.kubectl_flags,
        with_timeline: view.args.timeline,
    };
    let page = || view::reports::of_stored(answer, &stored);
    answer.write(|| List::of(&reports), page, out)
}
