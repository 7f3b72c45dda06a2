// As sum.c. With a second argument, its threads send their sums through a channel.
use std::{env, fs, sync::mpsc, thread};

// The standard library's needs Rust 1.66, and Debian 12 has 1.63.
fn black_box(n: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&n) }
}

fn work(turns: u64) -> u64 {
    (0..turns).fold(0, |sum: u64, i| black_box(sum.wrapping_mul(31) ^ i))
}

fn main() {
    let text = fs::read_to_string(env::args().nth(1).unwrap()).unwrap();
    let turns = text.trim().parse().unwrap();
    if env::args().len() == 2 {
        return println!("{}", work(turns));
    }
    let (sender, receiver) = mpsc::channel();
    for _ in 0..thread::available_parallelism().unwrap().get() {
        let sender = sender.clone();
        thread::spawn(move || sender.send(work(turns)));
    }
    drop(sender);
    println!("{}", receiver.iter().fold(0, u64::wrapping_add));
}
