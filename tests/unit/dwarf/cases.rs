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

fn main() {
    describe(Shape::Point, "point", None, 'p');
}
