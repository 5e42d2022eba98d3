//! `show NAME --watch`: one report, again whenever it changes.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};

use super::View;
use super::report::{judge, write};
use super::stored::as_shown;
use crate::api::DrainReport;
use crate::cli::freshness;
use crate::cli::output::{self, Format};
use crate::source::live::Live;

const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";
/// A watch hears nothing when the operator dies, so the Lease is read this often.
const LEASE_INTERVAL: Duration = Duration::from_secs(2);

pub(super) fn follow(live: &Live, name: &str, origin: &str, view: &View) -> Result<ExitCode> {
    let api: Api<DrainReport> = Api::all(live.client.clone());
    let args = view.args;
    let redraws = io::stdout().is_terminal() && matches!(args.output, Format::Text | Format::Wide);
    let separator: &[u8] = match args.output {
        _ if redraws => CLEAR_SCREEN,
        Format::Json => b"",
        Format::Yaml | Format::Fixes | Format::Text | Format::Wide => b"---\n",
        Format::Markdown | Format::Html => b"\n",
    };
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    live.run(async {
        let mut events = std::pin::pin!(watcher(api, config).default_backoff());
        let (mut shown, mut is_broken) = (Vec::new(), false);
        let mut latest = None;
        loop {
            let event = match tokio::time::timeout(LEASE_INTERVAL, events.next()).await {
                Ok(None) => break,
                Ok(Some(event)) => Some(event),
                Err(_) => None,
            };
            match event {
                None => {}
                Some(Ok(watcher::Event::Apply(report) | watcher::Event::InitApply(report))) => {
                    latest = Some(report);
                    if std::mem::take(&mut is_broken) {
                        shown.clear();
                    }
                }
                Some(Ok(watcher::Event::Delete(_))) => {
                    latest = None;
                    output::note("The report was deleted; waiting for the next.")
                }
                Some(Ok(watcher::Event::Init | watcher::Event::InitDone)) => {}
                Some(Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                    | watcher::Error::WatchError(status),
                )) if status.is_forbidden() => {
                    bail!("cannot watch reports in {origin}: {}", status.message)
                }
                Some(Err(_)) if is_broken => {}
                Some(Err(_)) => {
                    output::warning("the watch broke, so this may be out of date; trying again");
                    is_broken = true;
                }
            }
            let Some(report) = &latest else {
                continue;
            };
            let doubt = freshness::operator_doubt(live, report).await;
            let report = as_shown(report.clone(), doubt);
            let mut frame = separator.to_vec();
            let assessment = judge(&report, view);
            write(&report, &view.answer(&assessment), origin, view, &mut frame)?;
            if frame != shown && !output::try_print(|out| out.write_all(&frame))? {
                break;
            }
            shown = frame;
        }
        Ok(ExitCode::SUCCESS)
    })
}
