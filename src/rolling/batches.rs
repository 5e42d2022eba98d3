//! Packs nodes into batches with a bounded number of trials each, so that ten times the nodes
//! cost about ten times as much.

use std::collections::VecDeque;

/// After this many failed trials a batch stays as it is. Halving its way down to one node takes
/// a dozen at most.
const MAX_FAILURES: usize = 20;
/// A trial costs as much as the whole batch, so after a failure it must offer this share of it.
const SMALLEST_SHARE: usize = 4;

/// `trial` tells, for each of some nodes drained together, whether it does as well as alone.
pub(super) fn pack<T: Copy>(
    nodes: &[T],
    max_size: usize,
    mut trial: impl FnMut(&[T]) -> Vec<bool>,
) -> Vec<Vec<T>> {
    let mut waiting: VecDeque<T> = nodes.iter().copied().collect();
    let mut batches: Vec<Vec<T>> = Vec::new();
    let mut usual_size = 0;
    while !waiting.is_empty() {
        // Where batches come out small, trying large ones each time would be quadratic.
        let size = batches
            .last()
            .map_or(max_size, |last| max_size.min(4 * last.len()));
        let batch = fill(&mut waiting, size, usual_size, &mut trial);
        if batch.len() < size {
            usual_size = batch.len();
        }
        batches.push(batch);
    }
    batches
}

/// Tries a whole batch, then drops the offenders or, where that tells nothing, halves the offer.
///
/// The nodes of a pool are mostly alike, so `usual_size`, that of the last batch that was not full,
/// is tried early. If so many pass, the smaller batches that lead up to them need no trial.
fn fill<T: Copy>(
    waiting: &mut VecDeque<T>,
    size: usize,
    usual_size: usize,
    trial: &mut impl FnMut(&[T]) -> Vec<bool>,
) -> Vec<T> {
    let mut batch = Vec::from_iter(waiting.pop_front());
    let mut refused = Vec::new();
    let (mut step, mut failures) = (size, 0);
    let (mut passed_size, mut is_untried) = (0, false);
    while batch.len() < size && !waiting.is_empty() && failures < MAX_FAILURES {
        let settled = batch.len();
        step = step.min(size - settled).min(waiting.len());
        batch.extend(waiting.iter().take(step));
        let is_implied = refused.is_empty() && batch.len() < passed_size;
        let fine = if is_implied {
            Vec::new()
        } else {
            trial(&batch)
        };
        if !fine.contains(&false) {
            is_untried = is_implied;
            waiting.drain(..step);
            step *= 2;
            continue;
        }

        failures += 1;
        let offered = batch.split_off(settled);
        let survivors = fine[settled..].iter().filter(|&&is_fine| is_fine).count();
        if step == 1 {
            refused.extend(waiting.pop_front());
        } else if (step / 2..step).contains(&survivors) {
            waiting.drain(..step);
            for (node, &is_fine) in offered.into_iter().zip(&fine[settled..]).rev() {
                if is_fine {
                    waiting.push_front(node)
                } else {
                    refused.push(node)
                }
            }
            step = survivors;
        } else {
            step /= 2;
            let saves_trials = (settled + step + 1..settled + offered.len()).contains(&usual_size);
            if failures == 1 && saves_trials {
                let usual = [&batch[..], &offered[..usual_size - settled]].concat();
                if !trial(&usual).contains(&false) {
                    passed_size = usual_size;
                }
            }
        }
        if step < settled / SMALLEST_SHARE {
            break;
        }
    }
    // Fewer nodes may yet do worse, as when a node that is no longer cordoned cannot run a pod.
    if is_untried && trial(&batch).contains(&false) {
        (batch.drain(1..).rev()).for_each(|node| waiting.push_front(node));
    }
    // At the back, they leave the next batch its trials.
    waiting.extend(refused);
    batch
}

#[cfg(test)]
mod tests {
    use super::pack;

    /// Two nodes of one group both suffer when they are drained together.
    fn apart(groups: usize) -> impl Fn(&[usize]) -> Vec<bool> {
        move |batch| {
            batch
                .iter()
                .map(|a| batch.iter().all(|b| a == b || a % groups != b % groups))
                .collect()
        }
    }

    #[test]
    fn every_node_is_in_one_batch_that_passed() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let nodes: Vec<usize> = (0..rng.usize(..60)).collect();
            let (max_size, trial) = (rng.usize(1..20), apart(rng.usize(1..30)));
            let batches = pack(&nodes, max_size, &trial);
            assert!(
                batches
                    .iter()
                    .all(|batch| batch.len() <= max_size && !trial(batch).contains(&false))
            );
            let mut packed = batches.concat();
            packed.sort_unstable();
            assert_eq!(packed, nodes);
        }
    }

    #[test]
    fn an_offender_is_passed_over_for_the_next_node() {
        assert_eq!(
            pack(&[0, 10, 2, 3, 4, 5], 3, apart(10)),
            [[0, 2, 3], [4, 5, 10]]
        );
    }

    #[test]
    fn a_batch_as_large_as_the_last_is_not_tried_in_parts() {
        let mut sizes_tried = Vec::new();
        let batches = pack(&[(); 40], 10, |batch| {
            sizes_tried.push(batch.len());
            vec![batch.len() <= 8; batch.len()]
        });
        assert_eq!(batches, [[(); 8]; 5]);
        assert_eq!(sizes_tried.iter().filter(|&&size| size < 8).count(), 2);
    }

    #[test]
    fn no_batch_is_kept_only_because_a_larger_one_passed() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let (nodes, seed) = (Vec::from_iter(0..100_u64), rng.u64(..));
            let passes = |batch: &[u64]| {
                let key = batch
                    .iter()
                    .fold(seed, |key, node| key.rotate_left(7) ^ node);
                batch.len() == 1 || (batch.len() < 18 && fastrand::Rng::with_seed(key).u8(..4) > 0)
            };
            let batches = pack(&nodes, 20, |batch| vec![passes(batch); batch.len()]);
            assert!(batches.iter().all(|batch| passes(batch)));
            assert_eq!(batches.concat().len(), nodes.len());
        }
    }

    #[test]
    fn the_work_is_linear_whatever_fits() {
        for most in [1, 3, 50, 700, usize::MAX] {
            let mut work = 0;
            pack(&[(); 5000], 5000, |batch| {
                work += batch.len();
                vec![batch.len() <= most; batch.len()]
            });
            assert!(work <= 50 * 5000, "{most}: {work}");
        }
    }
}
