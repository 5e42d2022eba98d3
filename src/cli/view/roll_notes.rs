//! What the pages of a plan and of a rehearsal both say of the roll as a whole.

use super::document::Block;
use crate::cli::answer::Answer;
use crate::cluster::Quantity;
use crate::rolling::report::{Between, Dependence, Needs, Rehearsal, RoomLeft, RoomNeeded};
use crate::wording::{at_most, clock, counted};

const SHOWN_DEPENDENCES: usize = 3;

/// The room left, and what the roll depends on. `noun` is what a step is called.
pub(super) fn blocks(answer: &Answer, rehearsal: &Rehearsal, noun: &str) -> Vec<Block> {
    let room = rehearsal.room_left.iter();
    let mut blocks =
        Vec::from_iter(room.map(|room| Block::Paragraph(room_left(answer, room, noun))));
    let shown = Vec::from_iter(
        rehearsal
            .depends_on
            .iter()
            .filter(|it| concerns(answer, it)),
    );
    let most = answer.most_rows(SHOWN_DEPENDENCES);
    blocks.extend((shown.iter().take(most)).map(|it| Block::Paragraph(it.message.clone())));
    if let more @ 1.. = shown.len().saturating_sub(most) {
        let more = counted(more, "more such note");
        blocks.push(Block::Aside(format!("And {more} (--all).")));
    }
    blocks
}

/// Whether it names a workload of the namespace that is shown.
fn concerns(answer: &Answer, dependence: &Dependence) -> bool {
    let casualties = match &dependence.needs {
        Needs::Loss { casualties } => &casualties[..],
        _ => &[],
    };
    let workloads = casualties.iter().map(|it| &it.workload);
    (workloads.chain([&dependence.otherwise.workload])).any(|it| answer.teams.shows(&it.namespace))
}

fn room_left(answer: &Answer, room: &RoomLeft, noun: &str) -> String {
    let amount = |units, resource| Quantity::from_units(units, resource).display(resource);
    let pods = match &room.workload {
        Some(workload) if answer.teams.shows(&workload.namespace) => workload.full_name(),
        Some(_) => "some of its pods".to_owned(),
        None => "its pods".to_owned(),
    };
    format!(
        "Room is tightest in {noun} {}: {} CPU, {} of memory and {} left on the {} that can take {pods}.",
        room.step,
        amount(room.cpu_millis, "cpu"),
        amount(room.memory_bytes, "memory"),
        counted(room.pod_slots, "pod slot"),
        counted(room.open_nodes, "node")
    )
}

pub(super) fn room_needed(room: &RoomNeeded) -> Block {
    let nodes = room.nodes.iter();
    let nodes = nodes.map(|more| format!("{} like {}", counted(more.count, "node"), more.like));
    let nodes = at_most(usize::MAX, nodes);
    let surge = room
        .max_surge
        .map(|surge| format!("--max-surge {surge} --max-unavailable 0"));
    let remedy = match surge {
        Some(surge) if nodes.is_empty() => format!("A surge would do: {surge}."),
        Some(surge) => format!("Add {nodes} first. A surge would do too: {surge}."),
        None => format!("Add {nodes} first."),
    };
    let workloads = at_most(
        2,
        room.workloads.iter().map(|workload| workload.full_name()),
    );
    Block::Paragraph(format!("Room is short for {workloads}. {remedy}"))
}

/// `2026-01-31 22:10 to 22:40 UTC`.
pub(super) fn between(Between { earliest, latest }: Between) -> String {
    let (earliest, latest) = (clock(earliest), clock(latest));
    match (earliest.split_once(' '), latest.split_once(' ')) {
        _ if earliest == latest => earliest,
        (Some((day, _)), Some((same, time))) if day == same => {
            format!("{} to {time}", earliest.trim_end_matches(" UTC"))
        }
        _ => format!("{earliest} to {latest}"),
    }
}
