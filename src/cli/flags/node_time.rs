//! `--node-time`, for the commands that play a roll.

use jiff::SignedDuration;

#[derive(clap::Args)]
pub(crate) struct NodeTimeFlag {
    /// How long a node takes to be patched or replaced, such as 90s or 8m [default: as
    /// in past DrainReports, or else 2m to 10m]
    #[arg(long, value_name = "DURATION", value_parser = seconds, allow_hyphen_values = true)]
    node_time: Option<i64>,
}

fn seconds(text: &str) -> Result<i64, &'static str> {
    match text.parse::<SignedDuration>() {
        Ok(time) if !time.is_negative() => Ok(time.as_secs()),
        _ => Err("expected a duration such as 90s, 8m or 1h30m"),
    }
}

impl NodeTimeFlag {
    pub(crate) fn seconds(&self) -> Option<i64> {
        self.node_time
    }
}
