/* Switches, computed gotos, loops of many shapes, recursion, callbacks, and wide and floating-point arithmetic. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned seed = 27;

static int interpret(const unsigned char *code, int counter) {
  static const void *const handlers[] = {&&add, &&twice, &&loop, &&halt};
  int total = 0, at = 0;
  goto *handlers[code[at++]];
add:
  total += counter;
  goto *handlers[code[at++]];
twice:
  total = total * 2 % 10007;
  goto *handlers[code[at++]];
loop:
  if (--counter) at = 0;
  goto *handlers[code[at++]];
halt:
  return total;
}

static int days_in(int month) {
  switch (month) {
  case 2: return 28;
  case 4: case 6: case 9: case 11: return 30;
  case 1: case 3: case 5: case 7: case 8: case 10: case 12: return 31;
  default: return -1;
  }
}

/* The switch enters the loop in its middle, so the loop is irreducible. */
static unsigned unrolled_hash(unsigned count) {
  unsigned hash = 1, rounds = (count + 2) / 3;
  switch (count % 3) {
  case 0: do { hash = hash * 31 + 1;
  case 2: hash ^= hash >> 3;
  case 1: hash += rounds;
    } while (--rounds);
  }
  return hash;
}

static unsigned gcd(unsigned a, unsigned b) { return b ? gcd(b, a % b) : a; }
static uint64_t factorial(unsigned n) { return n < 2 ? 1 : n * factorial(n - 1); }
static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }
static int square(int x) { return x * x; }
static int negate(int x) { return -x; }

static int fold(int (*step)(int), const int *values, int count) {
  int total = 0;
  while (count--) total += step(*values++);
  return total;
}

int main(void) {
  printf("%d\n", interpret((const unsigned char[]){0, 1, 0, 2, 3}, (int)seed));
  for (int month = 0; month < 14; month++) printf("%d ", days_in(month));
  printf("%u %u %u\n", unrolled_hash(seed), unrolled_hash(seed + 1), unrolled_hash(seed + 2));
  printf("%u %llu\n", gcd(seed * 56, 360), (unsigned long long)factorial(seed));

  int values[16];
  for (unsigned i = 0; i < 16; i++) values[i] = (int)((i * seed + 5) % 23) - 9;
  qsort(values, 16, sizeof *values, descending);
  printf("%d %d %d\n", values[3], fold(square, values, 16), fold(negate, values, 11));

  unsigned steps = 0, triangle = 0;
  for (uint64_t n = seed; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
  for (unsigned i = 0; i <= seed * 9000; i += 3) triangle += i;
  uint8_t wrapped = 200;
  while (wrapped != 5) wrapped += (uint8_t)seed, steps++;
  printf("%u %u\n", steps, triangle);

  int grid[6][6] = {0}, found = -1;
  for (int row = 0; row < 6; row++)
    for (int column = 0; column <= row; column++)
      grid[row][column] = column && row ? grid[row - 1][column - 1] + grid[row - 1][column] : 1;
  for (int row = 0; row < 6; row++)
    for (int column = 0; column < 6; column++)
      if (grid[row][column] > (int)seed / 5) { found = row * 6 + column; goto done; }
done:
  printf("%d %d %d\n", found, -(int)seed / 4, -(int)seed % 8);

  unsigned __int128 wide = (unsigned __int128)factorial(20) * factorial(seed - 8);
  printf("%llx %llx\n", (unsigned long long)(wide >> 64), (unsigned long long)(wide % 1000000007));
  double zero = seed - 27.0, series = 0;
  for (int i = 1; i < 100; i++) series += 1.0 / i / i;
  printf("%.12f %g %d %Lg\n", sqrt(series * 6), -zero + -0.0, zero / zero == zero / zero, 1.0L / seed);
}
