//! Finding races in shared memory, whether or not the schedule lets them do harm.

use samebits_gpu::Access;

/// The threads that have used a word in one way since the last barrier.
#[derive(Clone, Copy, Default, PartialEq)]
enum Users {
    #[default]
    None,
    One(u32),
    Several,
}

#[derive(Clone, Copy, Default)]
struct Word {
    /// The stretch between barriers that `users` is about.
    epoch: u64,
    /// By kind of access.
    users: [Users; 3],
    /// The epoch of the last write.
    written: u64,
}

pub(super) struct Races {
    words: Vec<Word>,
    epoch: u64,
    /// The first epoch of the block that is running.
    first: u64,
}

impl Races {
    pub fn new(bytes: usize) -> Self {
        Self { words: vec![Word::default(); bytes.div_ceil(4)], epoch: 0, first: 0 }
    }

    pub fn start_block(&mut self) {
        self.pass_barrier();
        self.first = self.epoch;
    }

    pub fn pass_barrier(&mut self) {
        self.epoch += 1;
    }

    /// Notes an access, or says what is wrong with it.
    pub fn note(
        &mut self,
        thread: u32,
        start: usize,
        bytes: usize,
        access: Access,
    ) -> Result<(), &'static str> {
        for word in &mut self.words[start / 4..(start + bytes).div_ceil(4)] {
            if word.epoch != self.epoch {
                (word.epoch, word.users) = (self.epoch, Default::default());
            }
            let is_own = |users| users == Users::None || users == Users::One(thread);
            for (kind, &users) in word.users.iter().enumerate() {
                if (access == Access::Write || kind != access as usize) && !is_own(users) {
                    return Err("races with another thread: no barrier lies between them");
                }
            }
            match access {
                Access::Write => word.written = self.epoch,
                _ if word.written < self.first => return Err("was never written"),
                _ => {}
            }
            let users = &mut word.users[access as usize];
            *users = if is_own(*users) { Users::One(thread) } else { Users::Several };
        }
        Ok(())
    }
}
