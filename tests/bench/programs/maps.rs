// maps COUNT: calls a function COUNT times with a map of 100 entries.
use std::collections::HashMap;
use std::hint::black_box;

#[inline(never)]
fn count(map: &HashMap<String, i32>) -> usize {
    black_box(map).len()
}

fn main() {
    let map: HashMap<_, _> = (0..100).map(|i| (format!("key {i}"), i)).collect();
    let calls: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = std::time::Instant::now();
    for _ in 0..calls {
        black_box(count(&map));
    }
    eprintln!("ns a call: {:.1}", start.elapsed().as_nanos() as f64 / calls as f64);
}
