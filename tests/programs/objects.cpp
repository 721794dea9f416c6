// Exceptions through destructors, virtual calls with multiple inheritance, and the standard library.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

static volatile int seed = 5;

struct Trace {
  std::string name;
  explicit Trace(std::string name) : name(std::move(name)) {}
  ~Trace() { std::printf("~%s ", name.c_str()); }
};

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const = 0;
};

struct Named {
  virtual ~Named() = default;
  virtual std::string name() const { return "a shape whose name does not fit inline"; }
};

struct Square : Shape {
  int side;
  explicit Square(int side) : side(side) {}
  int area() const override { return side * side; }
};

struct Ring final : Named, Shape {
  int outer, inner;
  Ring(int outer, int inner) : outer(outer), inner(inner) {
    if (inner > outer) throw std::invalid_argument("inside out: " + std::to_string(inner));
  }
  int area() const override { return 3 * (outer * outer - inner * inner); }
  std::string name() const override { return Named::name() + " (ring)"; }
};

static int unwind(int depth, int &progress) {
  Trace trace("level" + std::to_string(depth));
  progress = depth;
  if (depth == 0) throw seed + 0;
  try {
    int result = unwind(depth - 1, progress);
    progress = -1;
    return result;
  } catch (int code) {
    if (depth % 2) throw;
    throw std::runtime_error("code " + std::to_string(code));
  }
}

static std::optional<std::string> longest(const std::map<std::string, int> &counts, int at_least) {
  std::optional<std::string> best;
  for (const auto &[word, count] : counts)
    if (count >= at_least && (!best || word.size() > best->size())) best = word;
  return best;
}

int main() {
  std::vector<std::unique_ptr<Shape>> shapes;
  for (int i = 0; i < 9; i++) {
    try {
      if (i % 2) shapes.push_back(std::make_unique<Ring>(seed, i));
      else shapes.push_back(std::make_unique<Square>(i + 1));
    } catch (const std::logic_error &error) {
      std::puts(error.what());
    }
  }
  std::sort(shapes.begin(), shapes.end(), [](auto &a, auto &b) { return a->area() < b->area(); });
  for (auto &shape : shapes) {
    auto *named = dynamic_cast<Named *>(shape.get());
    std::printf("%d %s\n", shape->area(), named ? named->name().c_str() : "-");
  }

  int progress = 99;
  try {
    unwind(seed, progress);
  } catch (const std::exception &error) {
    std::printf("%s at %d\n", error.what(), progress);
  }

  std::map<std::string, int> counts;
  auto total = std::make_shared<int>(0);
  std::function<void(int)> count = [&counts, total](int n) { *total += ++counts[std::string(n % 7 + 1, 'a' + n % 3)]; };
  for (int i = 0; i < 10 * seed; i++) count(i * i);
  std::printf("%zu %d %s %s\n", counts.size(), *total, longest(counts, 3).value_or("none").c_str(),
              longest(counts, 99).value_or("none").c_str());
}
