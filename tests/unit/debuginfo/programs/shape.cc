namespace shop {
struct Shape {
    virtual ~Shape();
    int sides;
};
Shape::~Shape() {
}
} // namespace shop
