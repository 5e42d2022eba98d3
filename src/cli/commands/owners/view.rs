//! Owner chains as a table or a tree.

use anstyle::Style;
use foldhash::HashMap;

use super::row::{Owner, Ownership, Row, State};
use crate::api::Verdict;
use crate::cli::emit::screen::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use crate::cli::view::document::Table;
use crate::cluster::Time;
use crate::wording::{counted, duration};

fn titled(rows: &[Row<'_>], place: &str) -> Screen {
    let noun = if rows.iter().all(|row| row.kind == "Pod") {
        "pod"
    } else {
        "object"
    };
    let mut screen = Screen::new();
    screen.prose(
        "",
        BOLD,
        &format!("{} in {place}", counted(rows.len(), noun)),
    );
    screen.blank();
    screen
}

/// With `now`, the wide one.
pub(super) fn table(rows: &[Row<'_>], place: &str, now: Option<Time>) -> Screen {
    let has_pods = rows.iter().any(|row| row.kind == "Pod");
    let are_pods = rows.iter().all(|row| row.kind == "Pod");
    let has_namespaces = rows.iter().any(|row| !row.namespace.is_empty());
    let cells = |row: &Row<'_>| {
        let name = if are_pods {
            row.name.to_owned()
        } else {
            format!("{}/{}", row.kind, row.name)
        };
        let or_none = |text: &str| Cell::from(if text.is_empty() { "<none>" } else { text });
        let age = now
            .zip(row.creation_timestamp)
            .map(|(now, created)| duration(now.seconds_since(created).max(0)));
        let owners: Vec<String> = row
            .owners
            .iter()
            .map(|owner| owner.describe(now.is_some()))
            .collect();
        let owners = row
            .without_owners()
            .map_or_else(|| owners.join(" -> "), str::to_owned);
        vec![
            or_none(row.namespace),
            name.into(),
            or_none(row.status),
            or_none(row.node),
            or_none(&age.unwrap_or_default()),
            Cell(row.style(), owners),
        ]
    };
    let header = ["NAMESPACE", "NAME", "STATUS", "NODE", "AGE", "OWNERS"];
    let table = Table::new(&header, rows.iter().map(cells))
        .keeping_if("NAMESPACE", has_namespaces)
        .keeping_if("STATUS", has_pods)
        .keeping_if("NODE", has_pods)
        .keeping_if("AGE", now.is_some());
    let mut screen = titled(rows, place);
    screen.table(&table.header, &table.rows, false);
    screen
}

/// Each namespace, its top owners, and so on down. Branches come in the order of their first rows.
pub(super) fn tree(rows: &[Row<'_>], place: &str) -> Screen {
    let mut root = Branch::default();
    for row in rows {
        let namespace = if row.namespace.is_empty() {
            "<cluster>"
        } else {
            row.namespace
        };
        let mut branch = root.child(namespace.to_owned(), BOLD);
        match row.without_owners().filter(|_| row.kind == "Pod") {
            Some(label) => branch = branch.child(label.to_owned(), row.style()),
            None => {
                for owner in row.owners.iter().rev() {
                    branch = branch.child(
                        owner.describe(false),
                        if owner.state == State::Found {
                            PLAIN
                        } else {
                            row.style()
                        },
                    );
                }
            }
        }
        branch
            .child(format!("{}/{}", row.kind, row.name), PLAIN)
            .detail = match (row.status, row.node) {
            ("", _) => String::new(),
            (status, "") => format!("  {status}"),
            (status, node) => format!("  {status} on {node}"),
        };
    }
    let mut screen = titled(rows, place);
    for namespace in &root.children {
        screen.line(&[(namespace.style, &namespace.label)]);
        namespace.write_children(&mut screen, "");
    }
    screen
}

#[derive(Default)]
struct Branch {
    label: String,
    style: Style,
    detail: String,
    children: Vec<Self>,
    places: HashMap<String, usize>,
}

impl Branch {
    fn child(&mut self, label: String, style: Style) -> &mut Self {
        let place = *self.places.entry(label).or_insert_with_key(|label| {
            self.children.push(Self {
                label: label.clone(),
                style,
                ..Self::default()
            });
            self.children.len() - 1
        });
        &mut self.children[place]
    }

    fn write_children(&self, screen: &mut Screen, indent: &str) {
        for (place, child) in self.children.iter().enumerate() {
            let (twig, below) = if place + 1 == self.children.len() {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            screen.line(&[
                (DIM, indent),
                (DIM, twig),
                (child.style, &child.label),
                (DIM, &child.detail),
            ]);
            child.write_children(screen, &format!("{indent}{below}"));
        }
    }
}

impl Row<'_> {
    fn without_owners(&self) -> Option<&'static str> {
        match self.ownership {
            Ownership::Static => Some("<static pod>"),
            Ownership::Bare => Some("<bare pod>"),
            Ownership::None => Some("<none>"),
            Ownership::Owned | Ownership::Dangling => None,
        }
    }

    fn style(&self) -> Style {
        if matches!(self.ownership, Ownership::Bare | Ownership::Dangling) {
            style_of(Verdict::Lossy)
        } else {
            PLAIN
        }
    }
}

impl Owner<'_> {
    /// A third party's kind always shows its group: it may share a built-in kind's name.
    fn describe(&self, with_group: bool) -> String {
        let group = self
            .api_version
            .split_once('/')
            .filter(|_| with_group || self.state == State::NotRead);
        let group = group
            .map(|(group, _)| format!(".{group}"))
            .unwrap_or_default();
        let state = match self.state {
            State::Found | State::NotRead => "",
            State::Deleting => " (being deleted)",
            State::Gone => " (dangling: gone)",
            State::Recreated => " (dangling: recreated)",
            State::NotCollected => " (not collected)",
        };
        format!("{}{group}/{}{state}", self.kind, self.name)
    }
}
