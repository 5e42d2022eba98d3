//! Images, known only by a digest of their name.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{List, fields::from_text};

/// Starts a digest where it is written. No image's name has this character.
const MARK: char = '#';
/// Starts the name of an image that was built on a node, and ends its digest where it is written.
const LOCAL: &str = "localhost/";
/// The kubelet's default `nodeStatusMaxImages`. It lists the largest images first.
const MOST_LISTED: usize = 50;

/// 64-bit FNV-1a, for a digest that must be the same in every release.
pub(crate) fn fnv(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// A digest of an image's full name. The default stands for an image that is not known.
///
/// Snapshots store it, so the way that it is computed never changes: 64-bit FNV-1a, whose lowest
/// bit is replaced by whether the tag is `latest`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Image {
    digest: u64,
    /// Its name says that it is in no registry.
    pub(crate) is_local: bool,
}

impl Image {
    /// Every spelling of a name gives one digest: `nginx` is `docker.io/library/nginx:latest`, and
    /// a tag beside a `sha256` is ignored. CRI-O lists a short name under `localhost`.
    fn named(name: &str) -> Self {
        let (tagged, pin) = name.split_at(name.find('@').unwrap_or(name.len()));
        let colon = tagged.rfind(':').filter(|&at| !tagged[at..].contains('/'));
        let (repository, tag) = tagged.split_at(colon.unwrap_or(tagged.len()));
        let tag = match (tag, pin) {
            ("", "") => ":latest",
            _ => tag,
        };
        let short = ["docker.io/", "index.docker.io/", LOCAL]
            .iter()
            .find_map(|registry| repository.strip_prefix(registry))
            .unwrap_or(repository);
        let short = short.strip_prefix("library/").unwrap_or(short);
        let version = if pin.is_empty() { tag } else { pin };
        let hash = fnv(short.bytes().chain(version.bytes()));
        Self {
            digest: hash & !1 | u64::from(version == ":latest"),
            is_local: name.starts_with(LOCAL),
        }
    }

    fn of_digest(digest: u64) -> Self {
        Self {
            digest,
            is_local: false,
        }
    }

    /// As [`NodeImages::all`] gives it.
    pub(crate) fn as_listed(self) -> Self {
        Self::of_digest(self.digest)
    }

    pub(crate) fn is_known(self) -> bool {
        self != Self::default()
    }

    /// The policy that the API server gives a container which names none.
    pub(super) fn default_policy(self) -> PullPolicy {
        if self.digest & 1 == 1 {
            PullPolicy::Always
        } else {
            PullPolicy::IfNotPresent
        }
    }
}

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let place = if self.is_local { LOCAL } else { "" };
        serializer.collect_str(&format_args!("{MARK}{:016x}{place}", self.digest))
    }
}

impl<'de> Deserialize<'de> for Image {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "text", |text| match text.strip_prefix(MARK) {
            Some(written) => Some(Self {
                digest: u64::from_str_radix(written.trim_end_matches(LOCAL), 16).ok()?,
                is_local: written.ends_with(LOCAL),
            }),
            None if text.is_empty() => Some(Self::default()),
            None => Some(Self::named(text)),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

/// A node's `status.images`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<ListedImage>", into = "Vec<ListedImage>")]
pub(crate) struct NodeImages {
    /// Sorted.
    digests: List<u64>,
    pub(crate) extent: Extent,
}

/// How much of what a node has its list shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    /// The Node has no list.
    #[default]
    Unreported,
    Whole,
    /// The smaller images are left out.
    Cut,
    /// The node is made or reimaged in a simulated cluster, and came up with no image.
    NewNode,
}

fields! {
    struct ListedImage {
        names: Vec<Image>,
        /// Kubernetes has no such field. A snapshot writes a whole list as one entry.
        is_cut: bool,
    }
}

impl NodeImages {
    pub(crate) fn of_new_node() -> Self {
        Self {
            extent: Extent::NewNode,
            ..Self::default()
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Image> {
        self.digests.iter().copied().map(Image::of_digest)
    }

    pub(crate) fn has(&self, image: Image) -> bool {
        self.digests.binary_search(&image.digest).is_ok()
    }
}

impl From<Vec<ListedImage>> for NodeImages {
    fn from(listed: Vec<ListedImage>) -> Self {
        let is_cut = listed.len() >= MOST_LISTED || listed.iter().any(|entry| entry.is_cut);
        let images = listed.into_iter().flat_map(|entry| entry.names);
        let mut digests = Vec::from_iter(images.map(|image| image.digest));
        digests.sort_unstable();
        digests.dedup();
        Self {
            digests: digests.into(),
            extent: if is_cut { Extent::Cut } else { Extent::Whole },
        }
    }
}

impl From<NodeImages> for Vec<ListedImage> {
    fn from(list: NodeImages) -> Self {
        vec![ListedImage {
            names: list.all().collect(),
            is_cut: list.extent == Extent::Cut,
        }]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_spellings_of_one_name_have_one_digest() {
        let groups: [&[&str]; 6] = [
            &["nginx", "library/nginx", "docker.io/library/nginx:latest"],
            &["nginx:1", "index.docker.io/nginx:1", "localhost/nginx:1"],
            &["nginx:1@sha256:ab", "docker.io/library/nginx@sha256:ab"],
            &["team/nginx:1", "docker.io/team/nginx:1"],
            &["example.com:5000/nginx", "example.com:5000/nginx:latest"],
            &["example.com/nginx:1"],
        ];
        for (number, group) in groups.iter().enumerate() {
            for (other_number, other) in groups.iter().enumerate() {
                for name in *group {
                    let are_same = Image::named(name).digest == Image::named(other[0]).digest;
                    assert_eq!(are_same, number == other_number, "{name} {}", other[0]);
                }
            }
        }
    }

    #[test]
    fn the_digest_that_snapshots_store_never_changes() {
        let image = Image::named("example.com/app:1");
        assert_eq!(json!(image), "#fdcc8377848cf936");
        assert_eq!(Image::deserialize(json!(image)).unwrap(), image);
        let local = Image::named("localhost/app:1");
        assert_eq!(Image::deserialize(json!(local)).unwrap(), local);
    }
}
