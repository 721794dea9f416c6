/* distance.ll is this file before any optimization:
   clang-22 -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -fno-ident -emit-llvm -S distance.c */
int printf(const char *format, ...);

struct point { int x, y; };

static int magnitude(int value) { return value < 0 ? -value : value; }

static int distance(struct point a, struct point b) { return magnitude(a.x - b.x) + magnitude(a.y - b.y); }

int path_length(const struct point *path, int count) {
  int total = 0;
  for (int i = 1; i < count; i++) total += distance(path[i - 1], path[i]);
  return total;
}

int main(void) {
  struct point path[] = {{0, 0}, {3, 4}, {-2, 9}};
  printf("%d\n", path_length(path, 3));
}
