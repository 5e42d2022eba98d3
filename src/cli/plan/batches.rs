//! Packs nodes into batches with a bounded number of trials each, so that ten times the nodes
//! cost about ten times as much.

use std::collections::VecDeque;

/// After this many failed trials a batch stays as it is. Halving its way down to one node takes
/// a dozen at most.
const MAX_FAILURES: usize = 24;

/// `fit` tells whether some nodes can be drained together. Each can be alone.
pub(super) fn pack<T: Copy>(
    nodes: &[T],
    max_size: usize,
    mut fit: impl FnMut(&[T]) -> bool,
) -> Vec<Vec<T>> {
    let mut waiting: VecDeque<T> = nodes.iter().copied().collect();
    let mut batches: Vec<Vec<T>> = Vec::new();
    while let Some(first) = waiting.pop_front() {
        // Where batches come out small, trying large ones each time would be quadratic.
        let size = batches
            .last()
            .map_or(max_size, |last| max_size.min(8 * last.len()));
        let mut batch = vec![first];
        let mut refused = Vec::new();
        let (mut step, mut failures) = (size, 0);
        while batch.len() < size && !waiting.is_empty() && failures < MAX_FAILURES {
            let settled = batch.len();
            step = step.min(size - settled).min(waiting.len());
            batch.extend(waiting.iter().take(step));
            if fit(&batch) {
                waiting.drain(..step);
                step *= 2;
                continue;
            }
            batch.truncate(settled);
            failures += 1;
            match step {
                1 => refused.extend(waiting.pop_front()),
                _ => step /= 2,
            }
        }
        // At the back, they leave the next batch its trials.
        waiting.extend(refused);
        batches.push(batch);
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::pack;

    #[test]
    fn every_node_is_in_one_batch_that_fits() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let nodes: Vec<usize> = (0..rng.usize(..60)).collect();
            let (max_size, groups) = (rng.usize(1..20), rng.usize(1..30));
            let fit = |batch: &[usize]| {
                batch
                    .iter()
                    .all(|a| batch.iter().all(|b| a == b || a % groups != b % groups))
            };
            let batches = pack(&nodes, max_size, fit);
            assert!(
                batches
                    .iter()
                    .all(|batch| batch.len() <= max_size && fit(batch))
            );
            let mut packed = batches.concat();
            packed.sort_unstable();
            assert_eq!(packed, nodes);
        }
    }

    #[test]
    fn an_offender_is_passed_over_for_the_next_node() {
        let fit = |batch: &[u8]| !(batch.contains(&0) && batch.contains(&1));
        assert_eq!(pack(&[0, 1, 2, 3, 4, 5], 3, fit), [[0, 2, 3], [4, 5, 1]]);
    }

    #[test]
    fn the_work_is_linear_whatever_fits() {
        for most in [1, 3, 50, usize::MAX] {
            let work = |count: usize| {
                let mut work = 0;
                pack(&vec![(); count], count, |batch| {
                    work += batch.len();
                    batch.len() <= most
                });
                work
            };
            assert!(work(5000) <= 12 * work(500), "{most}");
        }
    }
}
