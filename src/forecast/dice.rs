//! The simulator's random numbers, which are the same on every platform and with every compiler.
//!
//! A number depends only on a seed and a key, and not on earlier draws, so that a change elsewhere
//! in the cluster leaves an answer as it was. Neither `std::hash::Hash` nor the hashers of hash
//! tables promise stable values, so keys are mixed in here, with the SplitMix64 function.

use crate::cluster::Text;

pub(crate) fn draw(seed: u64, key: impl Key) -> u64 {
    key.mix_into(mix(seed))
}

fn mix(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

/// What a number is drawn for, such as a pod's name.
pub(crate) trait Key {
    fn mix_into(&self, state: u64) -> u64;
}

impl Key for u64 {
    fn mix_into(&self, state: u64) -> u64 {
        mix(state ^ self)
    }
}

impl Key for usize {
    fn mix_into(&self, state: u64) -> u64 {
        (*self as u64).mix_into(state)
    }
}

impl Key for str {
    fn mix_into(&self, state: u64) -> u64 {
        let mut state = self.len().mix_into(state);
        for chunk in self.as_bytes().chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            state = u64::from_le_bytes(word).mix_into(state);
        }
        state
    }
}

impl Key for Text {
    fn mix_into(&self, state: u64) -> u64 {
        self.as_str().mix_into(state)
    }
}

impl<T: Key + ?Sized> Key for &T {
    fn mix_into(&self, state: u64) -> u64 {
        T::mix_into(self, state)
    }
}

impl<A: Key, B: Key> Key for (A, B) {
    fn mix_into(&self, state: u64) -> u64 {
        self.1.mix_into(self.0.mix_into(state))
    }
}

#[cfg(test)]
mod tests {
    use super::{draw, mix};

    #[test]
    fn the_numbers_never_change() {
        // The first output of SplitMix64 for the seed 0, as its reference implementation gives it.
        assert_eq!(mix(0), 0xe220_a839_7b1d_cdaf);
        assert_eq!(
            draw(7, (("shop", "web-6d4b9c7f5-x2k8p"), 3_usize)),
            0xcb15_ff92_d537_8397
        );
    }
}
