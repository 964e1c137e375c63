//! One actor on its own, close to the VM. CI also runs these under valgrind.

mod allocation;
mod copying;
mod saving;
mod sharing;
mod solo;
mod watching;
