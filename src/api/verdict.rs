//! The one word for a drain. `assess` decides it.

use strum::EnumString;

field_values! {
    /// The worst that a drain does. A worse verdict compares greater.
    #[derive(Default, EnumString)]
    #[strum(ascii_case_insensitive)]
    pub enum Verdict {
        /// None of the others.
        Safe,
        /// Harm is possible, a fate is Unknown, or data that the answer needs is missing or stale.
        #[default]
        Unknown,
        /// A pod is stranded, returns or is preempted, a workload goes down, or work or state is dropped.
        Disruptive,
        /// Nothing goes on until somebody acts: a pod does not leave, or the control plane goes down.
        Blocked,
        /// A pod that is evicted or preempted is lost, or data is.
        Lossy,
    }
}
