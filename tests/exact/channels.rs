// Rust's threads, channels, locks, barriers and timed waits. The argument is the number of rounds.
use std::sync::{mpsc, Arc, Barrier, Mutex};
use std::{env, thread, time::Duration};

fn main() {
    let rounds: u64 = env::args().nth(1).map_or(200, |text| text.parse().unwrap());
    let (sender, receiver) = mpsc::sync_channel(64);
    let (total, barrier) = (Arc::new(Mutex::new(0u64)), Arc::new(Barrier::new(4)));
    let start = |id: u64| {
        let (sender, total, barrier) = (sender.clone(), total.clone(), barrier.clone());
        thread::spawn(move || {
            barrier.wait();
            for round in 0..rounds {
                let value = (0..20000).fold(id, |sum: u64, i| sum.wrapping_mul(31) ^ (i + round));
                *total.lock().unwrap() ^= value;
                sender.send(value).unwrap();
            }
            thread::park_timeout(Duration::from_millis(2));
        })
    };
    let workers: Vec<_> = (0..4).map(start).collect();
    drop(sender);
    let mut received = 0;
    loop {
        match receiver.recv_timeout(Duration::from_micros(500)) {
            Ok(value) => received ^= value,
            Err(mpsc::RecvTimeoutError::Timeout) => continue,
            Err(_) => break,
        }
    }
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    assert_eq!(received, *total.lock().unwrap());
    println!("{}", received);
}
