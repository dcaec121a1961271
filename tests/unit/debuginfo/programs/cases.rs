pub enum Shape {
    Circle(u32),
    Square { side: u8 },
    Point,
}

#[inline(never)]
fn describe(shape: Shape, name: &str, next: Option<&u8>, letter: char) -> usize {
    std::hint::black_box((shape, next, letter));
    name.len()
}

#[inline(never)]
fn keeps_one(kept: f64, other: [i64; 4]) -> i64 {
    std::hint::black_box(&kept);
    other[0] * 0
}

fn main() {
    keeps_one(1.0, [2; 4]);
    describe(Shape::Point, "point", None, 'p');
}
