// Before each call of `traced`, prints its argument as JSON. Before each call of `fail`, prints the
// error's own text. An "unordered" array may come in any order.
#![allow(dead_code)]
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::*;
use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::hash::Hash;
use std::hint::black_box;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use anyhow::Context;

fn random() -> u64 {
    thread_local!(static STATE: Cell<u64> = Cell::new(1));
    STATE.with(|state| {
        state.set(state.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        state.get() >> 24
    })
}

trait Json {
    fn json(&self) -> String;
}

trait Sample: Json + Sized {
    const PLAIN_KEY: bool = false;
    // Its containers have up to `size` entries.
    fn sample(size: usize) -> Self;
}

fn small<T: Sample>() -> T {
    T::sample(random() as usize % 4)
}

fn array(items: impl Iterator<Item = String>, ordered: bool) -> String {
    let array = format!("[{}]", items.collect::<Vec<_>>().join(","));
    if ordered { array } else { format!("{{\"unordered\":{array}}}") }
}

macro_rules! numbers { ($($t:ty),*) => {$(
    impl Json for $t { fn json(&self) -> String { self.to_string() } }
    impl Sample for $t { const PLAIN_KEY: bool = true; fn sample(_: usize) -> Self { random() as $t } }
)*} }
numbers!(u8, i16, i32, u64, i128);

impl Json for str { fn json(&self) -> String { format!("{self:?}") } }
impl Json for Path { fn json(&self) -> String { format!("{self:?}") } }
impl<T: Json> Json for [T] { fn json(&self) -> String { array(self.iter().map(T::json), true) } }
impl Json for String { fn json(&self) -> String { self.as_str().json() } }
impl Json for PathBuf { fn json(&self) -> String { self.as_path().json() } }
impl Json for Cow<'_, str> { fn json(&self) -> String { (**self).json() } }
impl<T: Json> Json for RefCell<T> { fn json(&self) -> String { self.borrow().json() } }
impl<T: Json> Json for Mutex<T> { fn json(&self) -> String { self.lock().unwrap().json() } }
impl<T: Json + ?Sized> Json for &T { fn json(&self) -> String { (**self).json() } }

impl Sample for String {
    const PLAIN_KEY: bool = true;
    fn sample(size: usize) -> Self { format!("{:x}é\"", random()).repeat(size % 3 + 1) }
}

macro_rules! pointers { ($($t:ident),*) => {$(
    impl<T: Json + ?Sized> Json for $t<T> { fn json(&self) -> String { (**self).json() } }
    impl<T: Sample> Sample for $t<T> {
        const PLAIN_KEY: bool = T::PLAIN_KEY;
        fn sample(size: usize) -> Self { $t::new(T::sample(size)) }
    }
)*} }
pointers!(Box, Rc, Arc);

macro_rules! sets { ($($t:ident $ordered:expr),*) => {$(
    impl<T: Json> Json for $t<T> { fn json(&self) -> String { array(self.iter().map(T::json), $ordered) } }
    impl<T: Sample + Ord + Hash> Sample for $t<T> {
        fn sample(size: usize) -> Self { (0..size).map(|_| small::<T>()).collect() }
    }
)*} }
sets!(Vec true, LinkedList true, BTreeSet true, HashSet false);

impl<T: Json> Json for VecDeque<T> { fn json(&self) -> String { array(self.iter().map(T::json), true) } }
impl<T: Sample> Sample for VecDeque<T> {
    fn sample(size: usize) -> Self {
        let mut deque = Self::new();
        (0..size).for_each(|i| if i % 3 == 0 { deque.push_back(small()) } else { deque.push_front(small()) });
        deque
    }
}

macro_rules! maps { ($($t:ident $ordered:expr),*) => {$(
    impl<K: Sample, V: Json> Json for $t<K, V> {
        fn json(&self) -> String {
            if !K::PLAIN_KEY {
                return array(self.iter().map(|(k, v)| format!("[{},{}]", k.json(), v.json())), $ordered);
            }
            let key = |k: &K| if k.json().starts_with('"') { k.json() } else { k.json().json() };
            let members: Vec<_> = self.iter().map(|(k, v)| format!("{}:{}", key(k), v.json())).collect();
            format!("{{{}}}", members.join(","))
        }
    }
    impl<K: Sample + Ord + Hash, V: Sample> Sample for $t<K, V> {
        fn sample(size: usize) -> Self {
            let mut map = Self::new();
            (0..size).for_each(|_| drop(map.insert(small(), small())));
            map.retain(|_, _| random() % 5 > 0);
            map
        }
    }
)*} }
maps!(BTreeMap true, HashMap false);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Point { x: i16, name: String }
impl Json for Point {
    fn json(&self) -> String { format!("{{\"x\":{},\"name\":{}}}", self.x, self.name.json()) }
}
impl Sample for Point { fn sample(_: usize) -> Self { Point { x: small(), name: small() } } }

#[repr(align(64))]
struct Aligned { n: u64 }
impl Json for Aligned { fn json(&self) -> String { format!("{{\"n\":{}}}", self.n) } }

// As its address is taken, the optimiser leaves its convention alone.
#[inline(never)]
fn traced<T>(v: T) {
    black_box(&v);
}

fn pass<T: Json>(value: T) {
    println!("{}", value.json());
    black_box(traced::<T> as fn(T))(value);
}

fn sizes<T: Sample>(largest: usize) {
    for size in [0, 1, 3, 12, largest] {
        pass(T::sample(size));
    }
    pass(&T::sample(5));
}

#[inline(never)]
fn fail<E>(error: Option<E>) -> Result<u32, E> {
    black_box(error).map_or(Ok(7), Err)
}

fn raise<E>(text: String, error: E) {
    println!("{}", text.json());
    black_box(black_box(fail as fn(Option<E>) -> Result<u32, E>)(Some(error)).is_ok());
}

fn displayed<E: Display>(error: E) {
    raise(format!("{error:#}"), error);
}

fn debugged<E: Debug>(prefix: &str, error: E) {
    raise(format!("{prefix}{error:?}"), error);
}

#[derive(Debug)]
enum Plain { Busy, Gone }
#[derive(Debug)]
enum Config { Missing(String), Range { low: i32, high: Option<i64> }, Pair(u8, Vec<String>), Inner(Box<Config>), Empty }
#[derive(Debug)]
struct Refusal { code: u16, why: &'static str }
impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { write!(f, "values::{self:?}") }
}
impl Error for Refusal {}

fn errors() {
    let missing = || std::fs::read("/no/such").unwrap_err();
    let refusal = || Refusal { code: 403, why: "no" };
    displayed(missing());
    displayed(io::Error::from_raw_os_error(9999));
    displayed(io::Error::from(io::ErrorKind::TimedOut));
    displayed(io::Error::new(io::ErrorKind::Other, "custom"));
    displayed(io::Error::new(io::ErrorKind::Other, refusal()));
    displayed(io::Read::read_exact(&mut io::empty(), &mut [0]).unwrap_err());
    displayed(String::from("just text"));
    displayed("static text");
    displayed("x".parse::<i32>().unwrap_err());
    displayed("300".parse::<u8>().unwrap_err());
    displayed("".parse::<f64>().unwrap_err());
    displayed(Box::<dyn Error>::from("boxed text"));
    displayed(Box::<dyn Error>::from(missing()));
    displayed(Box::<dyn Error + Send + Sync>::from(refusal()));
    displayed(Arc::new(refusal()) as Arc<dyn Error>);
    displayed(anyhow::anyhow!("literal"));
    displayed(anyhow::anyhow!("number {}", black_box(3)));
    displayed(anyhow::Error::from(refusal()));
    displayed(None::<u8>.context("absent").unwrap_err());
    displayed(Err::<(), _>(missing()).context("reading").with_context(|| format!("step {}", 2)).unwrap_err());
    displayed((0..12).fold(anyhow::Error::from(missing()), |error, i| error.context(i.to_string())));
    debugged("values::Plain::", Plain::Gone);
    debugged("values::", refusal());
    for error in [Config::Missing("port".into()), Config::Range { low: -1, high: Some(2) }, Config::Empty,
                  Config::Pair(1, vec!["a".into(), "b".into()]), Config::Inner(Box::new(Config::Empty))] {
        debugged("values::Config::", error);
    }
    println!("null");
    black_box(black_box(fail as fn(Option<io::Error>) -> io::Result<u32>)(None).is_ok());
}

fn main() {
    sizes::<HashMap<String, i32>>(300);
    sizes::<HashMap<u8, Box<Point>>>(50);
    sizes::<HashMap<Point, Vec<i128>>>(20);
    sizes::<HashMap<Rc<String>, BTreeMap<i16, Arc<u64>>>>(20);
    sizes::<HashSet<u64>>(1000);
    sizes::<BTreeMap<i32, String>>(1500);
    sizes::<BTreeMap<Point, u8>>(40);
    sizes::<BTreeSet<String>>(40);
    sizes::<VecDeque<i16>>(100);
    sizes::<VecDeque<Rc<Point>>>(30);
    sizes::<LinkedList<String>>(30);
    sizes::<Arc<Vec<Box<i32>>>>(30);
    pass(&7u8);
    pass(&&-5i32);
    pass(Cow::Borrowed("borrowed"));
    pass(Cow::<str>::Owned("owned".into()));
    pass(PathBuf::from("/a/path"));
    pass(Box::<Path>::from(Path::new("/boxed")));
    pass(Arc::<str>::from("shared text"));
    pass(Rc::<[Point]>::from(vec![small(), small()]));
    pass(Rc::new(RefCell::new(small::<Point>())));
    pass(Arc::new(Mutex::new(HashMap::<i32, String>::sample(4))));
    pass(Arc::new(Aligned { n: 3 }));
    pass(&small::<Point>() as &dyn Json);
    pass(vec![Box::new(5i32) as Box<dyn Json>, Box::new(small::<String>()), Box::new(BTreeSet::<u8>::sample(3))]);
    pass(Arc::new(Aligned { n: 4 }) as Arc<dyn Json>);
    pass(Rc::new(small::<Point>()) as Rc<dyn Json>);
    errors();
}
