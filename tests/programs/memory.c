/* Aliasing, overlapping copies, unions, bit fields, structures by value, variadic calls and longjmp. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int seed = 7;

struct record { char tag; int count; double weight; short codes[9]; };
struct flags { unsigned ready : 1; int delta : 7; unsigned level : 13; };
struct node { struct node *next; int value; };

static struct record make_record(int n) {
  struct record r = {.tag = (char)n, .weight = n / 4.0};
  for (int i = 0; i < 9; i++) r.codes[i] = (short)(n * i - 11);
  return r;
}

__attribute__((noinline)) struct record reversed(struct record in, const struct record *other) {
  struct record out = in;
  for (int i = 0; i < 9; i++) out.codes[i] = (short)(in.codes[8 - i] + other->codes[i]);
  in.count = -1;
  out.count += other->count + 1;
  return out;
}

__attribute__((noinline)) int through_both(int *a, int *b) {
  *a = 1;
  *b += 2;
  *a *= 5;
  return *a + *b;
}

static void scale(int *restrict to, const int *restrict from, int n) {
  for (int i = 0; i < n; i++) to[i] = from[i] * 3 + from[0];
}

static long sum(int count, ...) {
  va_list arguments, again;
  va_start(arguments, count);
  va_copy(again, arguments);
  long total = 0;
  for (int i = 0; i < count; i++) total += va_arg(arguments, int) * (long)va_arg(again, int);
  va_end(again);
  va_end(arguments);
  return total;
}

static jmp_buf recovery;
static int steps;

static void descend(int depth) {
  steps++;
  if (depth == 0) longjmp(recovery, 9);
  descend(depth - 1);
  steps = -100;
}

static void lists(void) {
  struct node *head = NULL, **tail = &head;
  for (int i = 0; i < 20; i++) {
    struct node *fresh = malloc(sizeof *fresh);
    memset(fresh, 0, sizeof *fresh);
    fresh->value = i * seed % 11;
    *tail = fresh;
    tail = &fresh->next;
  }
  for (struct node **link = &head; *link;) {
    struct node *at = *link;
    if (at->value % 3) {
      link = &at->next;
    } else {
      *link = at->next;
      free(at);
    }
  }
  for (struct node *at = head; at; at = at->next) printf("%d ", at->value);
  puts("");
}

int main(void) {
  struct record r = make_record(seed);
  r = reversed(r, &r);
  r = reversed(make_record(seed + 1), &r);
  printf("%d %d %.2f %d %d\n", r.tag, r.count, r.weight, r.codes[0], r.codes[8]);

  int x = 3, y = 4;
  printf("%d ", through_both(&x, &y));
  printf("%d\n", through_both(&x, &x));

  char text[32] = "abcdefghijklmnopqrstuvwxyz", copy[32];
  memcpy(copy, text, sizeof copy);
  memmove(text + 2, text, (size_t)seed);
  memset(copy + 4, '-', 3);
  memmove(text + 12, copy + 1, 8);
  printf("%s %s\n", text, copy);

  union { float real; uint32_t bits; uint8_t bytes[4]; } pun = {.real = seed * 0.375f};
  pun.bytes[1] ^= 0x40;
  printf("%x %f\n", pun.bits, pun.real);

  struct flags f = {1, -seed, 4000};
  f.level += 5000;
  f.delta *= 3;
  printf("%u %d %u\n", f.ready, f.delta, f.level);

  int length = seed + 5, first[length], second[length];
  for (int i = 0; i < length; i++) first[i] = i + 1;
  scale(second, first, length);
  scale(first, second, length);
  for (int i = 1; i < length; i++) first[i] += first[i - 1];
  printf("%d %ld\n", first[length - 1], sum(4, seed, 2, -3, 40000));

  volatile int attempts = 0;
  if (setjmp(recovery) == 0 || attempts < 2) {
    attempts++;
    descend(seed);
  }
  printf("%d %d\n", attempts, steps);
  lists();
}
