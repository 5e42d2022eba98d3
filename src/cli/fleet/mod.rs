//! One question, put to several clusters. Each is answered as it would be alone, and is then let go:
//! only its row and its problems are kept.

mod member;
pub(super) mod problems;
pub(super) mod spool;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail};

use self::member::Member;
pub(crate) use self::member::{Outlet, Row};
use self::problems::Problems;
use self::spool::Spool;
use super::answer::AnswerFlags;
use super::flags::connection::Connection;
use super::flags::fleet::FleetFlags;
use super::input::ForecastInput;
use super::output::{self, Format, Level};
use super::{json, progress, view};
use crate::api::Gap;
use crate::assess::Assessment;
use crate::cluster::Cluster;
use crate::parallel;
use crate::wording::some_of;

/// So many clusters are in memory at once.
const AT_ONCE: usize = 3;

/// Answers for the cluster that a connection leads to.
type Ask<'a> = &'a (dyn Fn(&Connection, Outlet) -> Result<ExitCode> + Sync);

/// What a fleet needs to know of a command.
pub(crate) struct Question<'a> {
    /// What is asked, to go before "5 clusters".
    pub(crate) subject: &'static str,
    pub(crate) fleet: &'a FleetFlags,
    pub(crate) input: &'a ForecastInput,
    pub(crate) answer: &'a AnswerFlags,
    pub(crate) format: Format,
}

#[derive(Default)]
pub(super) struct Fleet {
    pub(super) rows: Vec<Row>,
    pub(super) problems: Problems,
    /// The JSON of each row's own answer, where the format is JSON or YAML.
    pub(super) answers: Spool,
    /// Each warning or note, with the clusters that gave it.
    messages: BTreeMap<(Level, String), BTreeSet<String>>,
}

impl Question<'_> {
    /// Puts it to the one cluster that the flags lead to, or to each of their fleet.
    pub(crate) fn put(&self, connection: &Connection, ask: Ask) -> Result<ExitCode> {
        let Some(members) = self.fleet.members(self.input.paths(), connection)? else {
            return ask(connection, Outlet::standard_output());
        };
        self.input.prepare(connection)?;
        let fleet = ask_each(&members, ask)?;
        fleet.insist_on_some_answer()?;
        fleet.tell_messages();

        let problems = match self.format {
            Format::Fixes => fleet.problems.merged_by_fix(),
            _ => fleet.problems.merged(),
        };
        let assessment = Assessment::of_fleet(problems, fleet.gaps());
        let no_cluster = Cluster::default();
        let namespace = connection.namespace.as_deref();
        let group_by = &self.answer.group_by;
        let teams = group_by.known(fleet.problems.teams(), &no_cluster, namespace, self.format);
        let answer = self.answer.on(&assessment, &no_cluster, teams, self.format);
        let page = || view::fleet::page(&answer, &fleet.rows, self.subject);
        let whole = || json::fleet::whole(&answer, &fleet);
        output::print(|out| answer.write_whole(whole, page, out))?;
        if fleet.rows.iter().all(|row| row.error.is_some()) {
            bail!("no cluster could be read");
        }
        answer.exit_code()
    }
}

/// A few at a time. They are added in the order given, so that the answer does not depend on timing.
fn ask_each(members: &[Connection], ask: Ask) -> Result<Fleet> {
    let answered = AtomicUsize::new(0);
    let ask_one = |connection| {
        let members = Member::ask(connection, ask);
        answered.fetch_add(1, Ordering::Relaxed);
        members
    };
    let (mut fleet, mut added) = (Fleet::default(), Ok(()));
    let add = |_, members: Vec<Member>| {
        if added.is_ok() {
            added = members.into_iter().try_for_each(|it| fleet.add(it));
        }
    };
    progress::while_asking(members.len(), &answered, || {
        parallel::map_in_order(members, AT_ONCE, || ask_one, add);
    });
    added.map(|()| fleet)
}

impl Fleet {
    fn add(&mut self, member: Member) -> Result<()> {
        let name = &member.row.name;
        for message in member.messages {
            let clusters = self.messages.entry(message).or_default();
            clusters.insert(name.clone());
        }
        for (problem, team) in member.problems {
            self.problems.add(name, problem, team);
        }
        self.answers
            .push(&member.json)
            .context("cannot keep an answer in a temporary file")?;
        self.rows.push(member.row);
        Ok(())
    }

    /// An error that every cluster gives is one of the question, such as a misspelt `--drainer`.
    fn insist_on_some_answer(&self) -> Result<()> {
        let errors = BTreeSet::from_iter(self.rows.iter().map(|row| row.error.as_ref()));
        match errors.first() {
            Some(Some(error)) if errors.len() == 1 && self.rows.len() > 1 => bail!("{error}"),
            _ => Ok(()),
        }
    }

    fn tell_messages(&self) {
        for ((level, message), clusters) in &self.messages {
            if clusters.len() == self.rows.len() {
                output::say(*level, message);
            } else if *level != Level::Unused {
                output::say(*level, &format!("{}: {message}", some_of(clusters)));
            }
        }
    }

    /// One for the clusters that could not be read, and one for each way in which others are incomplete.
    fn gaps(&self) -> BTreeSet<Gap> {
        let unread = self.rows.iter().filter(|row| row.error.is_some());
        let unread = some_of(unread.map(|row| &row.name));
        let mut gaps = BTreeSet::new();
        if !unread.is_empty() {
            let message = format!("There is no answer for {unread}.");
            gaps.insert(Gap::new("Cluster", message, "Nothing is judged there."));
        }
        let mut incomplete: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for row in &self.rows {
            if let Some(why) = &row.why_incomplete {
                incomplete.entry(why).or_default().push(&row.name);
            }
        }
        for (why, names) in incomplete {
            let message = format!("In {}: {why}", some_of(names));
            gaps.insert(Gap::new("Cluster", message, "Harm may be hidden there."));
        }
        gaps
    }
}
