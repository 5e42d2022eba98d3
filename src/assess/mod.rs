//! The one judge. Nothing else decides how bad a result is, what is waived, or what a gate counts.
//!
//! ```text
//! rows, findings and gaps ──> Evidence ──judge(Policy)──> Assessment ──> verdict, gate
//!                             (harms)                     (problems) <── Remedies
//! ```
//!
//! A harm is one thing that one drain does to one pod. A [`Policy`] waives harms, and those that
//! share a workload and an effect then become one [`Problem`].

mod accept_file;
mod assessment;
mod baseline;
mod baseline_file;
mod each_alone;
mod evidence;
mod harm;
mod policy;
mod problem;
mod remedies;
pub(crate) mod retrospect;
pub(crate) mod row;

pub(crate) use assessment::{Assessment, Gate};
pub(crate) use baseline::{Baseline, Comparison};
pub(crate) use each_alone::{NodeAssessment, each_alone, each_with};
pub(crate) use evidence::Evidence;
pub(crate) use harm::{Harm, Subject, When, level_of};
pub(crate) use policy::{Accepted, Policy, WaivedBy, Waiver};
pub(crate) use problem::{Note, Problem};
pub(crate) use remedies::{Change, Fix, Remedies, Together, WithFixes};
